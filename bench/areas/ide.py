"""From nothing to a code-server that answers."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ..processes import wait_for_end
from ..programs import DEADLINE_SECONDS, hutch
from ..report import Ratio, Row
from ..timing import medians

PROGRAM = Path("/tmp/code-server/bin/code-server")
BARE_FLAGS = ["--auth", "none", "--disable-telemetry", "--disable-update-check"]


def is_healthy(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        connection.settimeout(DEADLINE_SECONDS)
        connection.connect(path)
        connection.sendall(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return b" 200 " in connection.recv(64)
    return False


def bare_start() -> float:
    with tempfile.TemporaryDirectory() as home:
        path = f"{home}/ide.sock"
        argv = [str(PROGRAM), *BARE_FLAGS, "--socket", path, "--extensions-dir", home]
        env = {"HOME": home, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
        # Node would look for this where it was installed, which this user may not enter.
        env["OPENSSL_CONF"] = os.devnull
        began = time.perf_counter()
        with subprocess.Popen(
            argv, env=env, stdout=subprocess.DEVNULL, start_new_session=True
        ) as server:
            while not is_healthy(path):
                if server.poll() is not None or time.perf_counter() - began > DEADLINE_SECONDS:
                    server.kill()
                    sys.exit("the bare code-server did not start")
                time.sleep(0.005)
            seconds = time.perf_counter() - began
            os.killpg(server.pid, signal.SIGKILL)
    return seconds


def hutch_start() -> float:
    seconds = hutch("ide", "start", "--session-id", "box")
    hutch("rm", "box")
    wait_for_end("hutch")
    return seconds


def measure(scratch: Path) -> Iterator[Row]:
    os.environ["HUTCH_CODE_SERVER"] = str(PROGRAM)
    ours, theirs = medians(hutch_start, bare_start, runs=9)
    yield Ratio("ide start", ours, theirs, "bare code-server", limit=1.15)
