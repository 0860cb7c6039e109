"""A fork costs what the sandbox changed, whatever the size of its template."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..programs import hutch, timed
from ..report import Ratio, Row
from ..timing import medians

MAKE_FILES = "mkdir {0} && head -c {1}M /dev/urandom | split -a 4 -b 32K - {0}/"


def make_files(sandbox: str, folder: str, mib: int) -> None:
    hutch("exec", sandbox, "--", "sh", "-c", MAKE_FILES.format(folder, mib))


def fork_of(source: str) -> Callable[[], float]:
    def trial() -> float:
        seconds = hutch("fork", source, "copy")
        hutch("rm", "copy")
        return seconds

    return trial


def measure(scratch: Path) -> Iterator[Row]:
    for name, mib in [("small", 1), ("large", 512)]:
        hutch("start", "maker")
        make_files("maker", "template", mib)
        hutch("snapshot", "maker", name)
        hutch("rm", "maker")
        hutch("start", name, "--template", name)
        make_files(name, "changes", 1)
    large, small = medians(fork_of("large"), fork_of("small"), runs=15)
    yield Ratio("hutch fork, on a template of 512 MiB", large, small, "one of 1 MiB", limit=1.25)

    make_files("large", "more", 128)
    hutch("cp", "large:more", scratch / "original")

    def copy_tree() -> float:
        seconds = timed("cp", "-a", scratch / "original", scratch / "copy")
        timed("rm", "-r", scratch / "copy")
        return seconds

    changed, copied = medians(fork_of("large"), copy_tree, runs=5)
    yield Ratio("  with 128 MiB changed, in 4,096 files", changed, copied, "cp -a", limit=2)
