"""Create, `echo` and kill through the E2B SDK, beside `podman run` of the same command."""

import contextlib
import json
import os
import re
import secrets
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..programs import hutch, locate, timed
from ..report import Ratio, Row
from ..timing import medians
from .template import PODMAN_RUN, podman_with_base

CLIENT = Path(__file__).parents[1] / "e2b_client.js"


@contextlib.contextmanager
def running(*argv: str | Path, **variables: str) -> Iterator[subprocess.Popen[str]]:
    pipe, env = subprocess.PIPE, os.environ | variables
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env=env, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def import_base(scratch: Path) -> None:
    """An image for podman with only `true` and `echo`, which is as quick as podman can be."""
    programs = [locate("true"), locate("echo")]
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))
    names = sorted({path.lstrip("/") for path in programs + libraries})
    timed("tar", "-C", "/", "--owner=0", "--group=0", "-chf", scratch / "root.tar", *names)
    hutch("image", "import", scratch / "root.tar", "base")


def measure(scratch: Path) -> Iterator[Row]:
    import_base(scratch)
    if not (podman := podman_with_base(scratch)):
        return
    key = "e2b_" + secrets.token_hex(20)
    with running("hutch", "serve", "--json", "--listen=127.0.0.1:0", HUTCH_API_KEY=key) as server:
        assert server.stdout
        facts = ""
        while not facts.endswith("}\n"):
            facts += next(server.stdout)
        url = json.loads(facts)["url"]
        variables = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": key}
        with running(locate("node"), CLIENT, **variables) as client:

            def through_sdk() -> float:
                assert client.stdout
                print("hi", file=client.stdin, flush=True)
                return float(client.stdout.readline())

            ours, theirs = medians(
                through_sdk, lambda: timed(*podman, *PODMAN_RUN, "echo", "hi"), runs=15
            )
    timed(*podman, "rmi", "--all")
    yield Ratio("E2B SDK: create, echo and kill", ours, theirs, "podman run", limit=0.2)
