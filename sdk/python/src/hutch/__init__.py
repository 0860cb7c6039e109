"""Disposable computers for AI agents. `Hutch` blocks, and `AsyncHutch` is the same for asyncio."""

from .blocking import Files, Hutch, Process, Sandbox
from .client import AsyncHutch
from .errors import (
    AlreadyExistsError,
    ComputerFailedError,
    DeniedError,
    DialogOpenError,
    HumanHasControlError,
    HutchError,
    HutchTimeoutError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from .files import AsyncFiles
from .options import BrowserOptions, DesktopOptions, ExecOptions, SandboxOptions
from .process import AsyncProcess, ExecResult, Output
from .sandbox import AsyncSandbox

__all__ = [
    "AlreadyExistsError",
    "AsyncFiles",
    "AsyncHutch",
    "AsyncProcess",
    "AsyncSandbox",
    "BrowserOptions",
    "ComputerFailedError",
    "DeniedError",
    "DesktopOptions",
    "DialogOpenError",
    "ExecOptions",
    "ExecResult",
    "Files",
    "HumanHasControlError",
    "Hutch",
    "HutchError",
    "HutchTimeoutError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "Output",
    "Process",
    "Sandbox",
    "SandboxOptions",
    "TooLargeError",
    "UnavailableError",
]
