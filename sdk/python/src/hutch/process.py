"""A running command, and its output."""

import base64
import codecs
import json
from dataclasses import dataclass
from typing import Any, Literal, Self

import httpx

from .errors import TooLargeError, UnavailableError, error_from
from .transport import MAX_BYTES, Transport, network_errors

Stream = Literal["stdout", "stderr"]
STREAMS: tuple[Stream, Stream] = ("stdout", "stderr")


@dataclass(frozen=True)
class Output:
    """A piece of output. A character that is split between pieces is in the later one's `text`."""

    stream: Stream
    data: bytes
    text: str


@dataclass(frozen=True)
class ExecResult:
    """`exit_code` is 128+N for signal N, 124 for a timeout, and 126 or 127 as in a shell."""

    exit_code: int
    stdout_bytes: bytes
    stderr_bytes: bytes
    timed_out: bool = False
    out_of_memory: bool = False

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


class AsyncProcess:
    """Iterate over it for output as it comes. A command whose output is not read is held up."""

    def __init__(self, transport: Transport, path: str, response: httpx.Response) -> None:
        self._transport, self._path, self._response = transport, path, response
        self._lines = response.aiter_lines()
        self._decoders = {
            name: codecs.getincrementaldecoder("utf-8")("replace") for name in STREAMS
        }
        self._end: dict[str, Any] | None = None

    @classmethod
    async def start(cls, transport: Transport, path: str, arguments: dict[str, Any]) -> Self:
        process = cls(transport, path, await transport.open("POST", path, arguments))
        process._path = f"{path}/{(await process._event())['id']}"
        return process

    async def _event(self) -> dict[str, Any]:
        try:
            with network_errors():
                line = await anext(self._lines, None)
            if line is None:
                raise UnavailableError("the command's output ended without its exit status")
            event: dict[str, Any] = json.loads(line)
            if "error" in event and "exit_code" not in event:
                raise error_from(event["error"])
        except BaseException:
            await self.close()
            raise
        return event

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Output:
        while self._end is None:
            event = await self._event()
            if "exit_code" in event:
                self._end = event
                with network_errors():
                    await anext(self._lines, None)  # Reading to the end frees the connection.
                if "error" in event:
                    complaint = f"hutch: {error_from(event['error'])}\n"
                    return Output("stderr", complaint.encode(), complaint)
            for name in STREAMS:
                if name in event:
                    data = base64.b64decode(event[name])
                    return Output(name, data, self._decoders[name].decode(data))
        raise StopAsyncIteration

    async def wait(self, *, max_bytes: int = MAX_BYTES) -> ExecResult:
        """Waits for the end. The result has the output that iterating has not taken.

        Past `max_bytes` of that, it closes the command and raises TooLargeError.
        """
        kept = {name: bytearray() for name in STREAMS}
        async for output in self:
            kept[output.stream] += output.data
            if sum(map(len, kept.values())) > max_bytes:
                await self.close()
                raise TooLargeError(
                    f"the command printed over {max_bytes} bytes",
                    "iterate over spawn(), send the output to a file, or raise max_bytes",
                )
        assert self._end
        return ExecResult(
            self._end["exit_code"],
            bytes(kept["stdout"]),
            bytes(kept["stderr"]),
            self._end.get("timed_out", False),
            self._end.get("out_of_memory", False),
        )

    async def write(self, data: str | bytes = b"", *, end: bool = False) -> None:
        """Sends input to a command that was started with `stdin=True`."""
        content = data.encode() if isinstance(data, str) else data
        await self._transport.read("POST", f"{self._path}/stdin", {"end": end}, content)

    async def signal(self, number: int) -> None:
        await self._transport.call("POST", f"{self._path}/signal", {"signal": int(number)})

    async def resize(self, rows: int, columns: int) -> None:
        await self._transport.call(
            "POST", f"{self._path}/resize", {"rows": rows, "columns": columns}
        )

    async def close(self) -> None:
        """Ends the command and its children, unless it has `detach`."""
        await self._response.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
