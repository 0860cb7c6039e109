"""What it costs to start a command, in a new sandbox and in a running one."""

from collections.abc import Iterator
from pathlib import Path

from ..processes import wait_for_end
from ..programs import hutch, timed
from ..report import Ratio, Row
from ..timing import medians

BUBBLEWRAP_OPTIONS = [
    *("--unshare-all", "--ro-bind", "/usr", "/usr"),
    *("--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
]


def run_in_new_sandbox() -> float:
    seconds = hutch("run", "--", "true")
    wait_for_end("hutch")
    return seconds


def measure(scratch: Path) -> Iterator[Row]:
    ours, theirs = medians(
        run_in_new_sandbox, lambda: timed("bwrap", *BUBBLEWRAP_OPTIONS, "true"), runs=100
    )
    yield Ratio("hutch run -- true", ours, theirs, "bubblewrap", limit=2.5)

    hutch("start", "box")
    ours, theirs = medians(
        lambda: hutch("exec", "box", "--", "true"), lambda: timed("true"), runs=500
    )
    yield Ratio("hutch exec NAME -- true", ours, theirs, "bare true", limit=4)
