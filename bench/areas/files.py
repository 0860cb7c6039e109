"""Copying 1 GiB in and out."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ..processes import counter, named
from ..programs import DEADLINE_SECONDS, hutch, timed
from ..report import Amount, Ratio, Row
from ..timing import medians

MIB = 1024 * 1024


def peak_mib_during_copy(source: str | Path, destination: str | Path) -> float:
    """The sum of the resident peaks of Hutch's processes, the command line's included."""
    peaks: dict[Path, int] = {}
    command = ["timeout", str(DEADLINE_SECONDS), "hutch", "cp", str(source), str(destination)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as copy:
        while copy.poll() is None:
            for process in named("hutch"):
                peaks[process] = max(peaks.get(process, 0), counter(process, "status", "VmHWM"))
            time.sleep(0.02)
    if copy.returncode != 0:
        sys.exit(f"hutch cp failed with status {copy.returncode}")
    return sum(peaks.values()) / 1024


def measure(scratch: Path) -> Iterator[Row]:
    original, copy = scratch / "original", scratch / "copy"
    block = os.urandom(MIB)
    with original.open("wb") as file:
        file.writelines([block] * 1024)
    hutch("start", "box")
    hutch("cp", original, "box:original")
    # Every copy is deleted before it is written back, so that no trial waits for the disk.
    os.sync()

    def copy_in() -> float:
        seconds = hutch("cp", original, "box:copy")
        hutch("exec", "box", "--", "rm", "copy")
        return seconds

    def copy_out() -> float:
        seconds = hutch("cp", "box:original", copy)
        copy.unlink()
        return seconds

    def copy_through_pipe() -> float:
        seconds = timed("sh", "-c", 'cat "$0" | cat >"$1"', original, copy)
        copy.unlink()
        return seconds

    inward, outward, pipe = medians(copy_in, copy_out, copy_through_pipe, runs=5)
    yield Ratio("hutch cp of 1 GiB, in", inward, pipe, "cat | cat", limit=2.5)
    yield Ratio("hutch cp of 1 GiB, out", outward, pipe, "cat | cat", limit=2.5)
    peak = max(peak_mib_during_copy(original, "box:copy"), peak_mib_during_copy("box:copy", copy))
    yield Amount("  peak memory of Hutch's processes", peak, "MiB", limit=32)
