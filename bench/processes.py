"""Reads /proc, where the benchmark's PID namespace shows only what the benchmark started."""

import contextlib
import re
import sys
import time
from pathlib import Path


def read(process: Path, file: str) -> str:
    """A file of a process, or nothing if that has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return (process / file).read_text(errors="replace")
    return ""


def named(prefix: str) -> list[Path]:
    """The /proc folders of the processes whose name starts with `prefix`."""
    return [each for each in Path("/proc").glob("[0-9]*") if read(each, "comm").startswith(prefix)]


def counter(process: Path, file: str, key: str) -> int:
    """The number on the line `key: N`, or 0 if the process has ended."""
    line = re.search(rf"^{key}:\s+(\d+)", read(process, file), re.MULTILINE)
    return int(line[1]) if line else 0


def wait_for_end(prefix: str) -> None:
    """Keeps one trial's dying processes from slowing down the next trial."""
    deadline = time.monotonic() + 30
    while named(prefix):
        if time.monotonic() > deadline:
            sys.exit(f"processes named {prefix}* are still running")
        time.sleep(0.001)
