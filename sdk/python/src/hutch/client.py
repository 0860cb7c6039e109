"""Making and finding sandboxes, with asyncio."""

import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Generator, Mapping
from functools import partial
from typing import Any, Concatenate, Generic, ParamSpec, Self, Unpack

from .errors import AlreadyExistsError, InvalidArgumentError
from .options import BrowserOptions, DesktopOptions, SandboxOptions
from .sandbox import AsyncSandbox
from .transport import Transport, path_of

LEASE_MS = 60_000

P = ParamSpec("P")


class Starting:
    """A sandbox to come: await it, or use it in `async with`."""

    def __init__(self, start: Callable[[], Coroutine[Any, Any, AsyncSandbox]]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, AsyncSandbox]:
        return self._start().__await__()

    async def __aenter__(self) -> AsyncSandbox:
        self._sandbox = await self
        return self._sandbox

    async def __aexit__(self, *_: object) -> None:
        await self._sandbox.close()


class Starter(Generic[P]):
    """A method that may also be called on the class, for a client that closes with the sandbox."""

    def __init__(
        self, method: Callable[Concatenate["AsyncHutch", P], Awaitable[AsyncSandbox]]
    ) -> None:
        self._method = method

    def __get__(self, hutch: "AsyncHutch | None", owner: object = None) -> Callable[P, Starting]:
        async def start(*args: P.args, **options: P.kwargs) -> AsyncSandbox:
            if hutch:
                return await self._method(hutch, *args, **options)
            async with contextlib.AsyncExitStack() as stack:
                own = await stack.enter_async_context(AsyncHutch())
                sandbox = await self._method(own, *args, **options)
                sandbox.on_close.push_async_exit(stack.pop_all())
                return sandbox

        return lambda *args, **options: Starting(partial(start, *args, **options))


def _as_text(options: Mapping[str, Any]) -> dict[str, Any]:
    """The API takes these as they are typed on a command line."""
    texts = {key: str(options[key]) for key in ("cpus", "pids") if key in options}
    ports = (
        {"host_port": [str(port) for port in options["host_port"]]}
        if "host_port" in options
        else {}
    )
    return {**options, **texts, **ports}


def _with_lease(options: dict[str, Any]) -> dict[str, Any]:
    """The end of a lease deletes work only if the caller chose that lease."""
    if not options.pop("keep", False):
        default = {} if "lease_ms" in options else {"lease_ms": LEASE_MS, "keep_work": True}
        return default | options
    if options.keys() & {"lease_ms", "keep_work"}:
        raise InvalidArgumentError(
            "with keep there is no lease, so lease_ms and keep_work do nothing"
        )
    return options


class AsyncHutch:
    """With no URL, here or in HUTCH_URL, it uses the `hutch` on PATH and needs no server."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._transport = Transport(url, key)
        self._open: set[AsyncSandbox] = set()

    def _hold(
        self, status: dict[str, Any], *, owned: bool = False, renewed: bool = False
    ) -> AsyncSandbox:
        sandbox = AsyncSandbox(self._transport, status, owned=owned, renewed=renewed)
        self._open.add(sandbox)
        sandbox.on_close.callback(self._open.discard, sandbox)
        return sandbox

    async def _create(self, collection: str, options: Mapping[str, Any]) -> AsyncSandbox:
        given = {name: value for name, value in options.items() if value is not None}
        arguments = _with_lease(_as_text(given))
        owned = leased = "lease_ms" in arguments
        # Only a sandbox that this call made is ours to delete.
        first = {"must_be_new": True} if leased and "name" in arguments else {}
        try:
            status = await self._transport.call("POST", collection, arguments | first)
        except AlreadyExistsError:
            if not first or arguments.get("must_be_new"):
                raise
            status, owned = await self._transport.call("POST", collection, arguments), False
        if "lease_ms" in status and not leased:
            raise AlreadyExistsError(
                f'sandbox "{status["name"]}" exists with a lease, so it would not stay',
                "choose another name, or connect to it and fork it",
            )
        return self._hold(status, owned=owned, renewed="lease_ms" in status)

    @Starter
    async def sandbox(self, /, **options: Unpack[SandboxOptions]) -> AsyncSandbox:
        return await self._create("/v1/sandboxes", options)

    @Starter
    async def browser(self, /, **options: Unpack[BrowserOptions]) -> AsyncSandbox:
        return await self._create("/v1/browsers", options)

    @Starter
    async def desktop(self, /, **options: Unpack[DesktopOptions]) -> AsyncSandbox:
        return await self._create("/v1/desktops", options)

    @Starter
    async def connect(self, /, name: str) -> AsyncSandbox:
        """A sandbox that exists. Closing it leaves it as it is."""
        return self._hold(await self._transport.call("GET", path_of("sandboxes", name)))

    async def sandboxes(self) -> list[dict[str, Any]]:
        return list(await self._transport.call("GET", "/v1/sandboxes"))

    async def tools(self) -> list[dict[str, Any]]:
        """Each has `name`, `description` and `input_schema`, to give to a model."""
        return list(await self._transport.call("GET", "/v1/tools"))

    async def profiles(self) -> list[dict[str, Any]]:
        return list(await self._transport.call("GET", "/v1/profiles"))

    async def remove_profile(self, profile_id: str) -> None:
        await self._transport.call("DELETE", path_of("profiles", profile_id))

    async def prune(self, *, older_than_ms: int | None = None, yes: bool = False) -> dict[str, Any]:
        """Lists kept sandboxes and orphaned artifacts. With `yes`, it deletes them."""
        arguments = {"older_than_ms": older_than_ms, "yes": yes}
        return dict(await self._transport.call("POST", "/v1/prune", arguments))

    async def close(self) -> None:
        """Closes its sandboxes too."""
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._transport.close)
            for sandbox in self._open:
                stack.push_async_callback(sandbox.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
