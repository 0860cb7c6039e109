"""A sandbox, with whatever browser or desktop it has."""

import asyncio
import base64
import contextlib
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack
from urllib.parse import quote

from .errors import HutchTimeoutError, NotFoundError, UnavailableError
from .files import AsyncFiles
from .lease import Lease
from .options import ExecOptions
from .process import AsyncProcess, ExecResult
from .transport import MAX_BYTES, Transport, path_of

if TYPE_CHECKING:
    import playwright.async_api

POLL_SECONDS = 0.25


class Links:
    """What the last status said. A link that the sandbox lacks is None."""

    last_status: dict[str, Any]

    def _link(self, key: str) -> str | None:
        services = self.last_status["services"].values()
        return next((str(service[key]) for service in services if key in service), None)

    @property
    def name(self) -> str:
        return str(self.last_status["name"])

    @property
    def cdp_url(self) -> str | None:
        return self._link("cdp_url")

    @property
    def viewer_url(self) -> str | None:
        return self._link("viewer_url")

    @property
    def watch_url(self) -> str | None:
        return self._link("watch_url")

    @property
    def display_url(self) -> str | None:
        return self._link("display_url")


class AsyncSandbox(Links):
    def __init__(
        self, transport: Transport, status: dict[str, Any], *, owned: bool, renewed: bool
    ) -> None:
        self.last_status = status
        self._transport = transport
        self._path = path_of("sandboxes", self.name)
        self.files = AsyncFiles(transport, self._path)
        self.on_close = contextlib.AsyncExitStack()
        """What close() does, the last added first."""
        self._playwright = contextlib.AsyncExitStack()
        self._owned = owned
        self._created = status["created"]
        # A private server renews by itself.
        if renewed and transport.url:
            renewal = f"{transport.url.rstrip('/')}{self._path}/renew"
            self.on_close.callback(Lease(renewal, transport.headers, status["lease_ms"]).end)

    async def _ask(self, method: str, path: str = "", /, **arguments: Any) -> dict[str, Any]:
        result: dict[str, Any] = await self._transport.call(method, self._path + path, arguments)
        return result

    async def _start_service(self, collection: str, **arguments: Any) -> None:
        status = await self._transport.call("POST", collection, {"name": self.name, **arguments})
        self._note(status)

    def _note(self, status: dict[str, Any]) -> dict[str, Any]:
        """In place, as the blocking form shares it."""
        self.last_status.update(status)
        for outdated in self.last_status.keys() - status.keys():
            del self.last_status[outdated]
        return status

    async def status(self) -> dict[str, Any]:
        return self._note(await self._ask("GET"))

    async def spawn(
        self, command: str | Sequence[str], *, stdin: bool = False, **options: Unpack[ExecOptions]
    ) -> AsyncProcess:
        """Starts a command line for the shell, or a program with its arguments."""
        what = {"command": command} if isinstance(command, str) else {"argv": list(command)}
        arguments = {**what, "stdin": stdin, **options}
        return await AsyncProcess.start(self._transport, f"{self._path}/exec", arguments)

    async def exec(
        self,
        command: str | Sequence[str],
        *,
        input: str | bytes | None = None,
        max_bytes: int = MAX_BYTES,
        **options: Unpack[ExecOptions],
    ) -> ExecResult:
        """Runs a command to its end. An exit status other than 0 is no exception."""
        async with await self.spawn(command, stdin=input is not None, **options) as process:
            if input is None:
                return await process.wait(max_bytes=max_bytes)

            async def feed() -> None:
                with contextlib.suppress(
                    NotFoundError, UnavailableError
                ):  # It may not read it all.
                    await process.write(input, end=True)

            return (await asyncio.gather(process.wait(max_bytes=max_bytes), feed()))[0]

    async def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Calls one of `hutch tools`."""
        return await self._ask("POST", f"/tools/{quote(tool, safe='')}", **arguments)

    async def screenshot(
        self, *, format: Literal["png", "jpeg"] = "png", max_width: int | None = None
    ) -> bytes:
        result = await self.call("computer_screenshot", format=format, max_width=max_width)
        if result["image"].get("painted") is False:
            warnings.warn(result["image"]["detail"], RuntimeWarning, stacklevel=2)
        return base64.b64decode(result["image"]["data"])

    async def port_url(self, port: int) -> str:
        return str((await self._ask("POST", "/port", port=port))["url"])

    async def start_ide(self, folder: str | None = None) -> str:
        """Returns the link to VS Code."""
        await self._start_service("/v1/ides", folder=folder)
        return str(self.last_status["services"]["ide"]["url"])

    async def start_browser(self) -> str:
        """Opens the browser, unless it is open, and returns its CDP URL."""
        if not self.cdp_url:
            await self._start_service("/v1/browsers")
        return str(self.cdp_url)

    async def connect_playwright(self) -> "playwright.async_api.Browser":
        """Connect again after a person has had control."""
        from playwright.async_api import async_playwright

        await self.status()
        url = await self.start_browser()
        driver = await self._playwright.enter_async_context(async_playwright())
        return await driver.chromium.connect_over_cdp(url)

    async def control(self, who: Literal["human", "agent"] | None = None) -> str:
        """Tells, or sets, who drives the screen."""
        return str((await self._ask("POST", "/control", who=who))["control"])

    async def wait_for_handback(self, timeout_ms: int | None = None) -> None:
        """Waits until a person, who has control or is yet to take it, hands it back."""
        earlier = (await self._ask("POST", "/control")).get("handed_back_ms")
        try:
            async with asyncio.timeout(None if timeout_ms is None else timeout_ms / 1000):
                while (await self._ask("POST", "/control")).get("handed_back_ms") in (
                    earlier,
                    None,
                ):
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            raise HutchTimeoutError(f"nobody handed control back in {timeout_ms} ms") from None

    async def allow(self, rule: str) -> None:
        await self._ask("POST", "/net/allow", rule=rule)

    async def deny(self, rule: str) -> None:
        await self._ask("POST", "/net/deny", rule=rule)

    async def pause(self) -> None:
        await self._ask("POST", "/pause")

    async def resume(self) -> None:
        await self._ask("POST", "/resume")

    async def stop(self, timeout_ms: int | None = None) -> dict[str, Any]:
        """Ends its processes and keeps its files. `ended` names what had to be cut short."""
        return self._note(await self._ask("POST", "/stop", timeout_ms=timeout_ms))

    async def start(self) -> None:
        """Starts it again after a stop."""
        await self.status()  # A start would make a new one in place of one that is gone.
        await self._start_service("/v1/sandboxes")

    async def snapshot(self, template: str, *, force: bool = False) -> None:
        """`force` replaces an image that has this name."""
        await self._ask("POST", "/snapshot", template=template, force=force)

    async def fork(self, name: str) -> None:
        """Makes a copy, which stays until it is removed."""
        await self._ask("POST", "/fork", new=name)

    async def remove(self, *, force: bool = False) -> None:
        """Deletes it, whoever made it. `force` is as for `hutch rm`."""
        await self._ask("DELETE", force=force)
        self._owned = False

    async def close(self) -> None:
        """Deletes it if this program made it without `keep`, and its lease has not lapsed."""
        async with self.on_close:
            await self._playwright.aclose()
            if not self._owned:
                return
            self._owned = False
            with contextlib.suppress(NotFoundError):
                # After a lapse it is kept for its work, or the name is another sandbox's.
                status = await self._ask("GET")
                if "lease_ms" in status and status["created"] == self._created:
                    await self.remove()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
