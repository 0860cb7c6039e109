"""The proxy, beside a direct connection and one through two bare relays."""

import contextlib
import functools
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from ..programs import hutch, hutch_json, locate, timed
from ..report import Amount, Ratio, Row
from ..timing import medians
from .cdp import serve

PEER = (Path(__file__).parent.parent / "network_peer.py").read_text()
PROXY_PORT = 3128
BULK_BYTES = 1 << 30
CONNECTIONS = 1000
HTTPS_BYTES = 500 << 20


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


def download_with_a_secret(stack: contextlib.ExitStack, scratch: Path) -> Row:
    certificate, key = str(scratch / "api.pem"), str(scratch / "api.key")
    issue = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api.test"
    )
    subprocess.run(
        [*issue.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    port = serve(stack, r"port (\d+)", "python3", "-c", PEER, "tls_server", certificate, key)
    define = "hutch secret set api --sandbox=keyed --host=api.test --env=TOKEN"
    subprocess.run(define.split(), input=b"s3cret-4f1c9a7e0b", check=True, capture_output=True)
    start = ["hutch", "start", "keyed", "--add-host=api.test:127.0.0.1"]
    subprocess.run(
        start, env=os.environ | {"SSL_CERT_FILE": certificate}, check=True, capture_output=True
    )
    fetch = ["curl", "-sSfo", os.devnull, f"https://api.test:{port}/{HTTPS_BYTES}"]
    directly = [
        "--cacert",
        certificate,
        "--noproxy",
        "*",
        "--resolve",
        f"api.test:{port}:127.0.0.1",
    ]
    ours, direct = medians(
        functools.partial(hutch, "exec", "keyed", "--", *fetch),
        functools.partial(timed, *fetch, *directly),
        runs=5,
    )
    return Ratio(
        "HTTPS download of 500 MiB from a secret's host", ours, direct, "direct", limit=3.5
    )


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
        yield download_with_a_secret(stack, scratch)
