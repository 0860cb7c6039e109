"""A sandbox's files. Relative paths start at /workspace, and a write is whole or not at all."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
from uuid import uuid4

from .errors import TooLargeError
from .transport import MAX_BYTES, Transport, network_errors

CHUNK_BYTES = 1 << 20


class AsyncFiles:
    def __init__(self, transport: Transport, sandbox_path: str) -> None:
        self._transport, self._sandbox = transport, sandbox_path
        self._path = f"{sandbox_path}/files"

    async def read(self, path: str, *, max_bytes: int = MAX_BYTES) -> str:
        return (await self.read_bytes(path, max_bytes=max_bytes)).decode()

    async def read_bytes(self, path: str, *, max_bytes: int = MAX_BYTES) -> bytes:
        content = bytearray()
        response = await self._transport.open("GET", self._path, {"path": path})
        async with contextlib.aclosing(response):
            with network_errors():
                async for chunk in response.aiter_bytes():
                    if len(content) + len(chunk) > max_bytes:
                        raise TooLargeError(
                            f"{path} is over {max_bytes} bytes", "download it, or raise max_bytes"
                        )
                    content += chunk
        return bytes(content)

    async def write(self, path: str, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        await self._transport.read("PUT", self._path, {"path": path}, data)

    async def upload(self, local: str | os.PathLike[str], path: str) -> None:
        with open(local, "rb") as file:

            async def chunks() -> AsyncIterator[bytes]:
                while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                    yield chunk

            await self._transport.read("PUT", self._path, {"path": path}, chunks())

    async def download(self, path: str, local: str | os.PathLike[str]) -> None:
        draft = Path(local).with_name(f".hutch-{uuid4().hex}")
        response = await self._transport.open("GET", self._path, {"path": path})
        try:
            async with contextlib.aclosing(response):
                with draft.open("xb") as file, network_errors():
                    with contextlib.suppress(FileNotFoundError):
                        shutil.copymode(local, draft)
                    async for chunk in response.aiter_bytes(CHUNK_BYTES):
                        await asyncio.to_thread(file.write, chunk)
            draft.replace(local)
        finally:
            draft.unlink(missing_ok=True)

    async def list(self, path: str = ".") -> dict[str, Any]:
        """As the tool `file_list`: `entries`, and whether they are `truncated`."""
        tool = f"{self._sandbox}/tools/file_list"
        listing: dict[str, Any] = await self._transport.call("POST", tool, {"path": path})
        return listing
