"""The proxy, beside a direct connection and one through two bare relays."""

import contextlib
import functools
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from ..programs import hutch_json, locate
from ..report import Amount, Ratio, Row
from ..timing import medians
from .cdp import serve

PEER = (Path(__file__).parent.parent / "network_peer.py").read_text()
PROXY_PORT = 3128
BULK_BYTES = 1 << 30
CONNECTIONS = 1000


def client(stack: contextlib.ExitStack, *prefix: str) -> Callable[[str], float]:
    """Starts a client, which times each order that it is given."""
    command = [*prefix, "python3", "-c", PEER, "client"]
    process = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )

    def order(line: str) -> float:
        assert process.stdin and process.stdout
        print(line, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return order


def relay(stack: contextlib.ExitStack, port: int) -> int:
    for _ in range(2):
        port = int(serve(stack, r"port (\d+)", "python3", "-c", PEER, "relay", str(port)))
    return port


def peak_mebibytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure(scratch: Path) -> Iterator[Row]:
    keeper = hutch_json("start", "box", "--add-host", "site.test:127.0.0.1")["keeper_pid"]
    with contextlib.ExitStack() as stack:
        server = int(serve(stack, r"port (\d+)", "python3", "-c", PEER, "server"))
        relayed = relay(stack, server)
        inside, outside = client(stack, locate("hutch"), "exec", "box", "--"), client(stack)
        site = f"http://site.test:{server}"

        inside(f"hold {PROXY_PORT} {site} {CONNECTIONS}")
        yield Amount(
            f"Keeper with {CONNECTIONS:,} connections open", peak_mebibytes(keeper), "MiB", 32
        )

        for work, size, runs in ("Download of 1 GiB", BULK_BYTES, 5), ("New connection", 100, 2000):
            orders = [
                (inside, f"get {PROXY_PORT} {site} {size}"),
                (outside, f"get {relayed} {site} {size}"),
                (outside, f"get {server} {site} {size}"),
            ]
            ours, baseline, direct = medians(
                *(functools.partial(order, line) for order, line in orders), runs=runs
            )
            yield Ratio(
                f"{work} (direct: {direct * 1000:.2f} ms)", ours, baseline, "two relays", limit=1.5
            )
