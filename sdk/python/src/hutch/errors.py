"""An exception for each of Hutch's error codes."""

from typing import Any


class HutchError(Exception):
    """`message` names the cause, and `hint`, which may be empty, the way out."""

    code = "internal"

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} (hint: {self.hint})" if self.hint else self.message


class InvalidArgumentError(HutchError):
    code = "invalid_argument"


class NotFoundError(HutchError):
    code = "not_found"


class AlreadyExistsError(HutchError):
    code = "already_exists"


class HutchTimeoutError(HutchError):
    code = "timeout"


class DeniedError(HutchError):
    code = "denied"


class TooLargeError(HutchError):
    code = "too_large"


class UnavailableError(HutchError):
    code = "unavailable"


class ComputerFailedError(HutchError):
    code = "computer_failed"


class HumanHasControlError(HutchError):
    code = "human_has_control"


class DialogOpenError(HutchError):
    code = "dialog_open"


class InternalError(HutchError):
    code = "internal"


_BY_CODE = {kind.code: kind for kind in HutchError.__subclasses__()}


def error_from(error: dict[str, Any]) -> HutchError:
    made = _BY_CODE.get(error["code"], HutchError)(error["message"], error.get("hint", ""))
    made.code = error["code"]
    return made
