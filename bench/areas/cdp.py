"""A CDP round trip through the gateway, beside a direct one and one through two bare relays."""

import contextlib
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from ..programs import DEADLINE_SECONDS, hutch_json, locate
from ..report import Ratio, Row
from ..timing import medians

COMMAND = b'{"id":1,"method":"Browser.getVersion"}'
FRAME = bytes([0x81, 0x80 | len(COMMAND), 0, 0, 0, 0]) + COMMAND
HANDSHAKE = (
    "GET {} HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def serve(stack: contextlib.ExitStack, announcement: str, program: str, *args: str) -> str:
    """Starts a server, and returns what the pattern captures from its standard error."""
    process = stack.enter_context(
        subprocess.Popen([locate(program), *args], stderr=subprocess.PIPE, text=True)
    )
    stack.callback(process.terminate)
    for line in process.stderr or ():
        if match := re.search(announcement, line):
            return match[1]
    sys.exit(f"{program} did not start")


def round_trip(stack: contextlib.ExitStack, port: int | None, path: str) -> Callable[[], float]:
    connection = stack.enter_context(
        socket.create_connection(("127.0.0.1", port), DEADLINE_SECONDS)
    )
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def exchange(request: bytes = FRAME, ending: bytes = b"}}") -> float:
        began, answer = time.perf_counter(), b""
        connection.sendall(request)
        while not answer.endswith(ending):
            answer += connection.recv(4096) or sys.exit("the browser hung up")
        return time.perf_counter() - began

    exchange(HANDSHAKE.format(path).encode(), b"\r\n\r\n")
    return exchange


def measure(scratch: Path) -> Iterator[Row]:
    started = hutch_json("browser", "start", "--session-id", "box", "--engine", "full")
    gateway = urlsplit(started["services"]["browser"]["cdp_url"])
    flags = ["--headless", "--remote-debugging-port=0", "--proxy-server=127.0.0.1:1"]
    with contextlib.ExitStack() as stack:
        profile = f"--user-data-dir={scratch}"
        bare = urlsplit(serve(stack, r"(ws://\S+)", "chromium", *flags, profile, "about:blank"))
        port = bare.port
        for _ in range(2):
            ends = ["TCP-LISTEN:0,bind=127.0.0.1,nodelay", f"TCP:127.0.0.1:{port},nodelay"]
            port = int(serve(stack, r"listening on .*:(\d+)", "socat", "-d", "-d", *ends))
        ours, relayed, direct = medians(
            round_trip(stack, gateway.port, gateway.path),
            round_trip(stack, port, bare.path),
            round_trip(stack, bare.port, bare.path),
            runs=5000,
        )
    work = f"CDP round trip (direct: {direct * 1000:.2f} ms)"
    yield Ratio(work, ours, relayed, "two socat hops", limit=1.5)
