"""The blocking form: the asyncio one, run on a loop in a thread of its own."""

import abc
import asyncio
import contextlib
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from .client import AsyncHutch, Starting
from .files import AsyncFiles
from .options import ExecOptions
from .process import AsyncProcess, Output
from .sandbox import AsyncSandbox, Links

if TYPE_CHECKING:
    import playwright.sync_api

P = ParamSpec("P")
R = TypeVar("R")


@functools.cache
def _loop(process_id: int) -> asyncio.AbstractEventLoop:
    """A forked child does not inherit the thread, and so gets its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hutch", daemon=True).start()
    return loop


_choosing_loop = threading.Lock()


def _run(work: Awaitable[R]) -> R:
    async def finish() -> R:
        return await work

    with _choosing_loop:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(finish(), loop)
    try:
        return future.result()
    finally:
        future.cancel()  # On Ctrl-C.


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[R]],
) -> Callable[Concatenate[Any, P], R]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **options: P.kwargs) -> R:
        return _run(method(self._inner, *args, **options))

    return call


class _Closing(abc.ABC):
    @abc.abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Process(_Closing):
    """Iterate over it for output as it comes. A command whose output is not read is held up."""

    def __init__(self, inner: AsyncProcess) -> None:
        self._inner = inner

    def __iter__(self) -> Iterator[Output]:
        while output := _run(anext(self._inner, None)):
            yield output

    wait = _blocking(AsyncProcess.wait)
    write = _blocking(AsyncProcess.write)
    signal = _blocking(AsyncProcess.signal)
    resize = _blocking(AsyncProcess.resize)

    def close(self) -> None:
        _run(self._inner.close())


class Files:
    def __init__(self, inner: AsyncFiles) -> None:
        self._inner = inner

    read = _blocking(AsyncFiles.read)
    read_bytes = _blocking(AsyncFiles.read_bytes)
    write = _blocking(AsyncFiles.write)
    upload = _blocking(AsyncFiles.upload)
    download = _blocking(AsyncFiles.download)
    list = _blocking(AsyncFiles.list)


class _Driver(threading.local):
    """Playwright allows a thread one blocking driver, so its sandboxes share it."""

    users = 0
    driver: "playwright.sync_api.Playwright"

    @contextlib.contextmanager
    def use(self) -> Iterator["playwright.sync_api.Playwright"]:
        from playwright.sync_api import sync_playwright

        if self.users == 0:
            self.driver = sync_playwright().start()
        self.users += 1
        try:
            yield self.driver
        finally:
            self.users -= 1
            if self.users == 0:
                self.driver.stop()


_driver = _Driver()


class Sandbox(Links, _Closing):
    def __init__(self, inner: AsyncSandbox) -> None:
        self._inner = inner
        self._playwright = contextlib.ExitStack()
        self.last_status = inner.last_status
        self.files = Files(inner.files)

    status = _blocking(AsyncSandbox.status)
    exec = _blocking(AsyncSandbox.exec)
    call = _blocking(AsyncSandbox.call)
    screenshot = _blocking(AsyncSandbox.screenshot)
    port_url = _blocking(AsyncSandbox.port_url)
    start_ide = _blocking(AsyncSandbox.start_ide)
    start_browser = _blocking(AsyncSandbox.start_browser)
    control = _blocking(AsyncSandbox.control)
    wait_for_handback = _blocking(AsyncSandbox.wait_for_handback)
    allow = _blocking(AsyncSandbox.allow)
    deny = _blocking(AsyncSandbox.deny)
    pause = _blocking(AsyncSandbox.pause)
    resume = _blocking(AsyncSandbox.resume)
    stop = _blocking(AsyncSandbox.stop)
    start = _blocking(AsyncSandbox.start)
    snapshot = _blocking(AsyncSandbox.snapshot)
    fork = _blocking(AsyncSandbox.fork)
    remove = _blocking(AsyncSandbox.remove)

    def spawn(
        self, command: str | Sequence[str], *, stdin: bool = False, **options: Unpack[ExecOptions]
    ) -> Process:
        return Process(_run(self._inner.spawn(command, stdin=stdin, **options)))

    def connect_playwright(self) -> "playwright.sync_api.Browser":
        """Connect again after a person has had control."""
        self.status()
        url = self.start_browser()
        return self._playwright.enter_context(_driver.use()).chromium.connect_over_cdp(url)

    def close(self) -> None:
        """Deletes it if this program made it without `keep`, and its lease has not lapsed."""
        with self._playwright:
            _run(self._inner.close())


class _Starter(Generic[P]):
    def __init__(self, on_class: Callable[P, Starting]) -> None:
        self._on_class = on_class

    def __set_name__(self, owner: object, name: str) -> None:
        self._name = name

    def __get__(self, hutch: "Hutch | None", owner: object = None) -> Callable[P, Sandbox]:
        def start(*args: P.args, **options: P.kwargs) -> Sandbox:
            method = getattr(hutch._inner, self._name) if hutch else self._on_class
            sandbox = Sandbox(_run(method(*args, **options)))
            if hutch:
                hutch._drivers.enter_context(sandbox._playwright)
            return sandbox

        return start


class Hutch(_Closing):
    """With no URL, here or in HUTCH_URL, it uses the `hutch` on PATH and needs no server.

    `sandbox`, `browser`, `desktop` and `connect` may also be called on the class.
    """

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._inner = AsyncHutch(url, key)
        self._drivers = contextlib.ExitStack()

    sandbox = _Starter(AsyncHutch.sandbox)
    browser = _Starter(AsyncHutch.browser)
    desktop = _Starter(AsyncHutch.desktop)
    connect = _Starter(AsyncHutch.connect)
    sandboxes = _blocking(AsyncHutch.sandboxes)
    tools = _blocking(AsyncHutch.tools)
    profiles = _blocking(AsyncHutch.profiles)
    remove_profile = _blocking(AsyncHutch.remove_profile)
    prune = _blocking(AsyncHutch.prune)

    def close(self) -> None:
        """Closes its sandboxes too."""
        with self._drivers:
            _run(self._inner.close())
