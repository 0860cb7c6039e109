"""`hutch serve`: a pooled browser's first screenshot, and many clients at once."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..programs import DEADLINE_SECONDS
from ..report import Amount, Ratio, Row
from ..timing import medians
from .browser import bare_screenshot, chromium_behind

KEY = secrets.token_hex(16)
CLIENTS = 50
CALLS = 10


@contextlib.contextmanager
def serving(*options: str) -> Iterator[str]:
    """Yields the server's address."""
    command = ["hutch", "serve", "--json", "--listen", "127.0.0.1:0", *options]
    environment = os.environ | {"HUTCH_API_KEY": KEY}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            assert process.stdout
            yield urlsplit(json.loads(process.stdout.readline())["url"]).netloc
        finally:
            process.terminate()


def fetch(address: str, method: str, path: str, **arguments: object) -> bytes:
    connection = http.client.HTTPConnection(address, timeout=DEADLINE_SECONDS)
    with contextlib.closing(connection):
        body = json.dumps(arguments) if arguments else None
        connection.request(method, path, body, {"X-API-Key": KEY})
        response = connection.getresponse()
        text = response.read()
    if response.status != http.HTTPStatus.OK:
        raise http.client.HTTPException(f"{method} {path}: {text!r}")
    return text


def post(address: str, path: str, **arguments: object) -> Any:
    return json.loads(fetch(address, "POST", path, **arguments))


def wait_for_spare(address: str) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while b'hutch_pool_ready{kind="browser"} 1' not in fetch(address, "GET", "/metrics"):
        if time.monotonic() > deadline:
            sys.exit("the pool did not fill")
        time.sleep(0.02)


def pooled_screenshot(picture: Path) -> float:
    """With a server of its own, so that no refill slows the baseline."""
    with serving("--pool", "browser=1") as address:
        wait_for_spare(address)
        began = time.perf_counter()
        path = f"/v1/sandboxes/{post(address, '/v1/browsers')['name']}"
        image = post(address, f"{path}/tools/computer_screenshot")["image"]
        picture.write_bytes(base64.b64decode(image["data"]))
        seconds = time.perf_counter() - began
        fetch(address, "DELETE", path)
    return seconds


def client_fails(address: str, number: int, start: threading.Barrier) -> bool:
    """Makes a sandbox, runs commands in it and removes it."""
    start.wait(DEADLINE_SECONDS)
    try:
        path = f"/v1/sandboxes/{post(address, '/v1/sandboxes', env={'N': str(number)})['name']}"
        tool = f"{path}/tools/shell_exec"
        outputs = {post(address, tool, command="echo $N")["stdout"] for _ in range(CALLS)}
        fetch(address, "DELETE", path)
    except (OSError, http.client.HTTPException) as error:
        print(error, file=sys.stderr)
        return True
    return outputs != {f"{number}\n"}


def measure(scratch: Path) -> Iterator[Row]:
    picture, chromium = scratch / "screenshot.png", chromium_behind("shell")
    ours, theirs = medians(
        lambda: pooled_screenshot(picture), lambda: bare_screenshot(chromium, picture), runs=11
    )
    yield Ratio("pooled browser to screenshot", ours, theirs, "bare Chromium", limit=0.3)

    start = threading.Barrier(CLIENTS)
    with serving() as address, ThreadPoolExecutor(CLIENTS) as threads:
        failures = sum(threads.map(lambda n: client_fails(address, n, start), range(CLIENTS)))
    yield Amount(f"errors of {CLIENTS} clients at once", failures, "", limit=0)
