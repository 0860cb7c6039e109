/** An exception for each of Hutch's error codes. */

export class HutchError extends Error {
  constructor(
    readonly code: string,
    message: string,
    /** The way out, or empty. */
    readonly hint = "",
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = new.target.name;
  }
}

export class InvalidArgumentError extends HutchError {}
export class NotFoundError extends HutchError {}
export class AlreadyExistsError extends HutchError {}
export class TimeoutError extends HutchError {}
export class DeniedError extends HutchError {}
export class TooLargeError extends HutchError {}
export class UnavailableError extends HutchError {}
export class ComputerFailedError extends HutchError {}
export class HumanHasControlError extends HutchError {}
export class DialogOpenError extends HutchError {}
export class InternalError extends HutchError {}

const byCode = new Map<string, typeof HutchError>([
  ["invalid_argument", InvalidArgumentError],
  ["not_found", NotFoundError],
  ["already_exists", AlreadyExistsError],
  ["timeout", TimeoutError],
  ["denied", DeniedError],
  ["too_large", TooLargeError],
  ["unavailable", UnavailableError],
  ["computer_failed", ComputerFailedError],
  ["human_has_control", HumanHasControlError],
  ["dialog_open", DialogOpenError],
  ["internal", InternalError],
]);

export interface ErrorBody {
  code: string;
  message: string;
  hint?: string;
}

export function errorFrom({ code, message, hint }: ErrorBody, cause?: unknown): HutchError {
  return new (byCode.get(code) ?? HutchError)(code, message, hint, cause ? { cause } : undefined);
}
