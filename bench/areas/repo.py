"""Setting up a repository sandbox for 50,000 files, and a warm `repo run`."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..programs import DEADLINE_SECONDS, hutch, timed
from ..report import Ratio, Row
from ..timing import medians

FILES = 50_000
SETUP = ("repo", "setup", "--agent", "shell", "--no-token")


def make_checkout(path: Path) -> None:
    """Packed, as a clone is. Each file has about 1 KiB of text of its own."""
    stream = ["commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n"]
    for i in range(FILES):
        text = "".join(
            f"int value_{i}_{line} = {i * 7919 + line * 104729};\n" for line in range(32)
        )
        stream.append(f"M 100644 inline d{i // 100}/f{i}.c\ndata {len(text)}\n{text}\n")
    timed("git", "init", "--initial-branch=main", path)
    subprocess.run(
        ["git", "-C", path, "fast-import", "--quiet"],
        input="".join(stream).encode(),
        check=True,
        timeout=DEADLINE_SECONDS,
    )
    timed("git", "-C", path, "remote", "add", "origin", "https://github.com/acme/large")
    timed("git", "-C", path, "reset", "--quiet", "--hard")


def measure(scratch: Path) -> Iterator[Row]:
    source, copy = scratch / "large", scratch / "copy"
    make_checkout(source)

    def set_up() -> float:
        seconds = hutch(*SETUP)
        hutch("repo", "remove", "--force")
        return seconds

    def clone() -> float:
        seconds = timed("git", "clone", "--quiet", "--no-hardlinks", source, copy)
        shutil.rmtree(copy)
        return seconds

    with contextlib.chdir(source):
        ours, theirs = medians(set_up, clone, runs=3)
        yield Ratio("repo setup, 50,000 files", ours, theirs, "git clone", 1.3)
        hutch(*SETUP)
        ours, theirs = medians(
            lambda: hutch("repo", "run", "--", "-c", "true"),
            lambda: timed("bash", "-c", "true"),
            runs=50,
        )
        yield Ratio("Warm repo run, shell agent", ours, theirs, "bash", 10)
