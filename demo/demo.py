"""`make demo`: a sandbox, a browser in it, a page, a command beside it and a screenshot."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

NAME = "demo"
SITE = Path(__file__).with_name("site")
SITE_PORT = 8000
PICTURE = Path("hutch-demo.png")
COMMAND = 'echo "$(id -un)@$(uname -n) in $PWD sees:"; cat /proc/[0-9]*/comm | sort | uniq -c'


class Hutch:
    def __init__(self, program: str, home: str) -> None:
        self.program = program
        self.env = os.environ | {"HUTCH_HOME": home}

    def __call__(self, *args: str | Path, check: bool = True) -> str:
        return subprocess.run(
            [self.program, *args],
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=check,
            # Ctrl-C is for the demo, which then needs `hutch rm` to run to its end.
            start_new_session=True,
        ).stdout


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    print(f"{(time.perf_counter() - began) * 1000:7.0f} ms  {title}", flush=True)


def options_to_reach(url: str) -> list[str]:
    """A sandbox has a loopback of its own, so a server on the host's must be let in."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1") and parts.port:
        return ["--host-port", str(parts.port)]
    return []


def show(hutch: Hutch, url: str | None) -> None:
    with step("Start a sandbox"):
        hutch("start", NAME, "--ttl", "10m", *options_to_reach(url or ""))
    if not url:
        url = f"http://127.0.0.1:{SITE_PORT}/"
        with step("Copy a web site into it"):
            hutch("cp", SITE, f"{NAME}:site")
        with step("Start the site's server inside"):
            hutch("exec", NAME, "--", "python3", "site/serve.py", str(SITE_PORT))
    with step(f"Start Chromium and load {url}"):
        hutch("browser", "start", "--session-id", NAME, "--url", url)
    with step("Run a command beside it"):
        output = hutch("exec", NAME, "--", "sh", "-c", COMMAND)
    for line in output.splitlines():
        print(f"{'':14}{line}")
    with step(f"Save a screenshot as {PICTURE}"):
        hutch("screenshot", NAME, "-o", PICTURE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hutch", help="the hutch program")
    parser.add_argument("url", nargs="?", help="a page to load in place of the built-in one")
    arguments = parser.parse_args()
    url = arguments.url
    if url and "://" not in url:
        url = f"https://{url}"
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    with tempfile.TemporaryDirectory(prefix="hutch-demo.") as home:
        hutch = Hutch(arguments.hutch, home)
        try:
            show(hutch, url)
        except subprocess.CalledProcessError as failure:
            sys.exit(failure.stderr.rstrip() or str(failure))
        except (subprocess.TimeoutExpired, ValueError) as failure:
            sys.exit(f"demo: {failure}")
        except KeyboardInterrupt:
            print()
            sys.exit(128 + signal.SIGINT)
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            with step("Remove the sandbox"):
                hutch("rm", NAME, "--force", check=False)


if __name__ == "__main__":
    main()
