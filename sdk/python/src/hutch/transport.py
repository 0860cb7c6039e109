"""HTTP to a server: one at a URL, or else a private one that lives as long as this object."""

import asyncio
import contextlib
import json
import os
import subprocess
from collections.abc import AsyncIterable, Iterator
from typing import Any
from urllib.parse import quote

import httpx

from .errors import HutchError, InvalidArgumentError, UnavailableError, error_from

# The server bounds every call but a command, which may be silent for ever.
TIMEOUT = httpx.Timeout(None, connect=30)
# Below the time for which the server keeps an idle connection.
LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=30)
FAREWELL_SECONDS = 40
# Of a command's output or a file that is held in memory. The sandbox chooses how much there is.
MAX_BYTES = 256 << 20


def path_of(collection: str, name: str) -> str:
    if not name.strip("."):
        raise InvalidArgumentError(f'"{name}" is not a valid name')
    return f"/v1/{collection}/{quote(name, safe='')}"


@contextlib.contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise UnavailableError(f"the connection to Hutch failed: {error!r}") from error


def _refusal(response: httpx.Response) -> HutchError:
    try:
        return error_from(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return UnavailableError(
            f"the server answered {response.status_code}: {response.text[:500]}"
        )


def _start_private_server() -> tuple[subprocess.Popen[bytes], str]:
    """In a session of its own, it outlasts a Ctrl-C for long enough to clean up."""
    try:
        process = subprocess.Popen(
            ["hutch", "serve", "--private", "--json"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        hint = "put it on PATH, or give the URL and key of a server"
        raise UnavailableError(f"cannot run hutch: {error.strerror}", hint) from error
    assert process.stdout
    with process.stdout as output:
        line = output.readline()
        if line.startswith(b'{"socket"'):
            return process, json.loads(line)["socket"]
        said = line + output.read()
    with process:
        raise error_from(json.loads(said)["error"]) if said else UnavailableError("hutch ended")


class Transport:
    def __init__(self, url: str | None, key: str | None) -> None:
        self.url = url or os.environ.get("HUTCH_URL") or None
        self.headers: dict[str, str] = {}
        self._server = None
        if self.url:
            key = (key or os.environ.get("HUTCH_API_KEY", "")).strip()
            if not key:
                raise InvalidArgumentError(
                    "a server needs its key", "give it, or set HUTCH_API_KEY"
                )
            self.headers["Authorization"] = f"Bearer {key}"
            self._http = httpx.AsyncClient(
                base_url=self.url, headers=self.headers, timeout=TIMEOUT, limits=LIMITS
            )
        elif key:
            raise InvalidArgumentError("a key needs a server's URL", "give it, or set HUTCH_URL")
        else:
            self._server, socket = _start_private_server()
            # There is no TLS on this socket, and loading the CAs would take longer than a start.
            local = httpx.AsyncHTTPTransport(uds=socket, limits=LIMITS, verify=False)
            self._http = httpx.AsyncClient(
                base_url="http://hutch", transport=local, timeout=TIMEOUT
            )

    async def open(
        self,
        method: str,
        path: str,
        arguments: dict[str, Any] | None = None,
        content: bytes | AsyncIterable[bytes] | None = None,
    ) -> httpx.Response:
        """A successful response, still to be read and closed."""
        if self._http.is_closed:
            raise UnavailableError("this client has been closed")
        given = {name: value for name, value in (arguments or {}).items() if value is not None}
        if method == "POST" and content is None:
            request = self._http.build_request(method, path, json=given)
        else:
            request = self._http.build_request(method, path, params=given, content=content)
        with network_errors():
            response = await self._http.send(request, stream=True)
            if response.is_success:
                return response
            await response.aread()
        raise _refusal(response)

    async def read(
        self,
        method: str,
        path: str,
        arguments: dict[str, Any] | None = None,
        content: bytes | AsyncIterable[bytes] | None = None,
    ) -> bytes:
        response = await self.open(method, path, arguments, content)
        async with contextlib.aclosing(response):
            with network_errors():
                return await response.aread()

    async def call(self, method: str, path: str, arguments: dict[str, Any] | None = None) -> Any:
        return json.loads(await self.read(method, path, arguments))

    async def close(self) -> None:
        await self._http.aclose()
        if self._server and self._server.stdin:
            self._server.stdin.close()
            self._server.terminate()  # A forked child may hold the pipe open.
            await asyncio.to_thread(self._server.wait, FAREWELL_SECONDS)
