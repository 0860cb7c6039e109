"""A click and a screenshot through `hutch mcp`, beside Playwright's server on the same Chromium."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..programs import DEADLINE_SECONDS
from ..report import Ratio, Row
from ..timing import medians
from .browser import chromium_behind

RUNS = 40
PAGE = "data:text/html,<button style='width:300px;height:200px' onclick='clicks++'>Go</button>"
PLAYWRIGHT = Path(__file__).parents[2] / "node_modules/@playwright/mcp/cli.js"


class Client:
    def __init__(self, stack: contextlib.ExitStack, folder: Path, *argv: str | Path) -> None:
        pipe = subprocess.PIPE
        process = stack.enter_context(subprocess.Popen(argv, stdin=pipe, stdout=pipe, cwd=folder))
        assert process.stdin
        assert process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        who = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=who)
        self.send({"method": "notifications/initialized"})
        self.call("browser_navigate", url=PAGE + "<script>clicks=0</script>")

    def send(self, message: dict[str, Any]) -> None:
        self.requests.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.requests.flush()

    def ask(self, method: str, **params: Any) -> Any:
        signal.alarm(DEADLINE_SECONDS)
        self.send({"id": 1, "method": method, "params": params})
        while "id" not in (answer := json.loads(self.answers.readline())):
            pass
        signal.alarm(0)
        if "error" in answer or answer["result"].get("isError"):
            sys.exit(f"{params} failed: {answer}")
        return answer["result"]

    def call(self, tool: str, **arguments: Any) -> float:
        began = time.perf_counter()
        self.ask("tools/call", name=tool, arguments=arguments)
        return time.perf_counter() - began


def compare(engine: str, scratch: Path) -> Iterator[Row]:
    # Left alone, Playwright's server waits 500 ms after a click, and then reads the whole page.
    flags = ["--timeout-settle=0", "--snapshot-mode=none", "--caps=vision", "--headless"]
    flags += ["--isolated", "--viewport-size=1280x800", "--proxy-server=http://127.0.0.1:1"]
    flags += [f"--executable-path={chromium_behind(engine)}"]
    with contextlib.ExitStack() as stack:
        ours = Client(stack, scratch, "hutch", "mcp", "--engine", engine, "--net", "none")
        theirs = Client(stack, scratch, "node", PLAYWRIGHT, *flags)
        clicks = medians(
            lambda: ours.call("computer_click", x=100, y=100),
            lambda: theirs.call("browser_mouse_click_xy", x=100, y=100),
            runs=RUNS,
        )
        check = f"() => {{ if (clicks != {RUNS + 1}) throw Error('clicks were lost') }}"
        ours.call("browser_evaluate", expression=f"({check})()")
        theirs.call("browser_evaluate", function=check)
        screenshots = medians(
            lambda: ours.call("computer_screenshot"),
            lambda: theirs.call("browser_take_screenshot", type="png", scale="css"),
            runs=RUNS,
        )
    for work, (hutch, baseline) in (("click", clicks), ("screenshot", screenshots)):
        yield Ratio(f"{work} over MCP, {engine}", hutch, baseline, "@playwright/mcp", limit=1)


def measure(scratch: Path) -> Iterator[Row]:
    for engine in ("shell", "full"):
        yield from compare(engine, scratch)
