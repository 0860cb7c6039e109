"""From nothing to a browser's first screenshot."""

import base64
import json
import os
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..processes import named, read, wait_for_end
from ..programs import DEADLINE_SECONDS, hutch
from ..report import Ratio, Row
from ..timing import medians

BARE_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,800",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
]


class DebuggingPipe:
    """The DevTools protocol as NUL-terminated messages, one call at a time."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(DEADLINE_SECONDS)
        self.connection = connection
        self.pending = b""
        self.last_id = 0

    def send(self, method: str, session: str | None = None, **params: object) -> None:
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        self.connection.sendall(json.dumps(message).encode() + b"\0")

    def receive(self) -> Any:
        while b"\0" not in self.pending:
            self.pending += self.connection.recv(1 << 20) or sys.exit("the bare Chromium ended")
        message, _, self.pending = self.pending.partition(b"\0")
        return json.loads(message)

    def call(self, method: str, session: str | None = None, **params: object) -> Any:
        self.send(method, session, **params)
        while (message := self.receive()).get("id") != self.last_id:
            pass
        return message["result"] if "result" in message else sys.exit(f"{method}: {message}")

    def attach_to_first_page(self) -> str:
        self.send(
            "Target.setAutoAttach", autoAttach=True, waitForDebuggerOnStart=False, flatten=True
        )
        while True:
            event = self.receive().get("params", {})
            if "sessionId" in event and event["targetInfo"]["type"] == "page":
                return str(event["sessionId"])


def bare_screenshot(chromium: Path, picture: Path) -> float:
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryDirectory() as profile:
        descriptors = [
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, theirs.fileno(), 3),
            (os.POSIX_SPAWN_DUP2, theirs.fileno(), 4),
        ]
        argv = [str(chromium), *BARE_FLAGS, f"--user-data-dir={profile}", "about:blank"]
        began = time.perf_counter()
        pid = os.posix_spawn(chromium, argv, os.environ, file_actions=descriptors)
        theirs.close()
        pipe = DebuggingPipe(ours)
        page = pipe.attach_to_first_page()
        capture = pipe.call("Page.captureScreenshot", page, optimizeForSpeed=True)
        picture.write_bytes(base64.b64decode(capture["data"]))
        seconds = time.perf_counter() - began
        pipe.send("Browser.close")
        os.waitpid(pid, 0)
        wait_for_end(chromium.name[:15])
    return seconds


def hutch_screenshot(engine: str, picture: Path) -> float:
    seconds = hutch("browser", "start", "--session-id", "box", "--engine", engine)
    seconds += hutch("screenshot", "box", "-o", picture)
    hutch("rm", "box")
    wait_for_end("hutch")
    return seconds


def chromium_behind(engine: str) -> Path:
    """The program that Hutch runs, so that the baseline is the same one, with no wrapper script."""
    hutch("browser", "start", "--session-id", "box", "--engine", engine)
    browser = next(each for each in named("") if "--type=zygote" in read(each, "cmdline"))
    program = Path(read(browser, "cmdline").partition("--type")[0].strip("\0 "))
    hutch("rm", "box")
    return program


def compare(engine: str, picture: Path) -> Row:
    chromium = chromium_behind(engine)
    ours, theirs = medians(
        lambda: hutch_screenshot(engine, picture),
        lambda: bare_screenshot(chromium, picture),
        runs=11,
    )
    return Ratio(f"browser start to screenshot, {engine}", ours, theirs, "bare Chromium", limit=1.2)


def measure(scratch: Path) -> Iterator[Row]:
    for engine in ("shell", "full"):
        yield compare(engine, scratch / "screenshot.png")
