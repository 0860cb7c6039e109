"""What it costs to start a command on an image, and that the image's size makes no difference."""

import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from ..processes import wait_for_end
from ..programs import hutch, locate, timed
from ..report import Ratio, Row
from ..timing import medians
from .commands import BUBBLEWRAP_OPTIONS

BUILD_SECONDS = 900
# crun refuses hybrid cgroups, and the default ulimits can be above those that a caller has.
PODMAN_RUN = [
    *("--runtime=runc", "run", "--rm", "--network=none"),
    *("--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024", "base"),
]
BALLAST_FILES, BALLAST_BYTES = 50_000, 20_000


def build_base(scratch: Path) -> None:
    (scratch / "sources.list").write_text("deb [trusted=yes] file:/tmp/mirror ./\n")
    (scratch / "apt.conf").write_text(f'Dir::Etc "{scratch}";\n')
    subprocess.run(
        ["hutch", "image", "build", "base"],
        env=os.environ | {"APT_CONFIG": str(scratch / "apt.conf")},
        capture_output=True,
        check=True,
        timeout=BUILD_SECONDS,
    )


def make_large(scratch: Path) -> None:
    """`base` and 1 GB more."""
    ballast = scratch / "ballast.tar"
    with tarfile.open(ballast, "w") as archive:
        for number in range(BALLAST_FILES):
            info = tarfile.TarInfo(f"opt/{number // 500}/{number}")
            info.size = BALLAST_BYTES
            archive.addfile(info, io.BytesIO(os.urandom(BALLAST_BYTES)))
    hutch("start", "box", "--template", "base", "--mount", f"{scratch}:/mnt")
    hutch("exec", "box", "--user", "root", "--", "tar", "-xf", "/mnt/ballast.tar", "-C", "/")
    hutch("snapshot", "box", "large")
    hutch("rm", "box")
    os.sync()


def run_on(template: str) -> float:
    seconds = hutch("run", "--template", template, "--", "true")
    wait_for_end("hutch")
    return seconds


def podman_with_base(scratch: Path) -> list[str] | None:
    """The command of a podman that has `base` and can run it."""
    storage = [f"--root={scratch}/podman", f"--runroot={scratch}/run", f"--tmpdir={scratch}/tmp"]
    podman = [locate("podman"), *storage, "--storage-driver=overlay", "--events-backend=none"]
    hutch("image", "export", "base", scratch / "base.tar")
    for step in (["load", "--input", f"{scratch}/base.tar"], [*PODMAN_RUN, "true"]):
        tried = subprocess.run(
            [*podman, *step], capture_output=True, text=True, timeout=BUILD_SECONDS, check=False
        )
        if tried.returncode != 0:
            print(f"skipped, as podman cannot run here: {tried.stderr.strip()}", file=sys.stderr)
            return None
    return podman


def against_podman(scratch: Path) -> Iterator[Row]:
    if not (podman := podman_with_base(scratch)):
        return
    ours, theirs = medians(
        lambda: run_on("base"), lambda: timed(*podman, *PODMAN_RUN, "true"), runs=15
    )
    timed(*podman, "rmi", "--all")
    yield Ratio("hutch run --template base -- true", ours, theirs, "podman run", limit=0.066)


def measure(scratch: Path) -> Iterator[Row]:
    build_base(scratch)
    yield from against_podman(scratch)
    make_large(scratch)
    base, large, bubblewrap = medians(
        lambda: run_on("base"),
        lambda: run_on("large"),
        lambda: timed("bwrap", *BUBBLEWRAP_OPTIONS, "true"),
        runs=100,
    )
    yield Ratio("hutch run --template base -- true", base, bubblewrap, "bubblewrap", limit=3)
    yield Ratio("the same, with 1 GB more in the image", large, bubblewrap, "bubblewrap", limit=3)
