"""Commands and copies on a remote placement, beside the transport's own way to do them."""

import importlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from ..programs import DEADLINE_SECONDS, hutch, timed
from ..report import Ratio, Row
from ..timing import medians
from .template import PODMAN_RUN, podman_with_base

MIB = 1024 * 1024
COPY_MIB = 256


def exec_true(name: str) -> float:
    return hutch("exec", name, "--", "true")


def copies(scratch: Path, config: Path) -> Iterator[Row]:
    original, copy = scratch / "original", scratch / "copy"
    with original.open("wb") as file:
        file.writelines([os.urandom(MIB)] * COPY_MIB)
    hutch("cp", original, "far:original")
    # Every copy is deleted before it is written back, so that no trial waits for the disk.
    os.sync()

    def copy_in() -> float:
        seconds = hutch("cp", original, "far:copy")
        hutch("exec", "far", "--", "rm", "copy")
        return seconds

    def discarding(seconds: float) -> float:
        copy.unlink()
        return seconds

    inward, scp_in, outward, scp_out = medians(
        copy_in,
        lambda: discarding(timed("scp", "-F", config, original, f"far:{copy}")),
        lambda: discarding(hutch("cp", "far:original", copy)),
        lambda: discarding(timed("scp", "-F", config, f"far:{original}", copy)),
        runs=3,
    )
    yield Ratio(f"hutch cp of {COPY_MIB} MiB over ssh, in", inward, scp_in, "scp", limit=1.43)
    yield Ratio(f"hutch cp of {COPY_MIB} MiB over ssh, out", outward, scp_out, "scp", limit=1.43)


def over_ssh(scratch: Path) -> Iterator[Row]:
    on_ssh = importlib.import_module("tests.e2e.harness.on_ssh")
    with on_ssh.Sshd(scratch / "far") as sshd, mock.patch.dict(os.environ, PATH=sshd.path):
        hutch("start", "far", "--on", "ssh://far")
        ours, theirs = medians(
            lambda: exec_true("far"), lambda: timed("ssh", "far", "true"), runs=25
        )
        yield Ratio("hutch exec over ssh", ours, theirs, "a fresh ssh", limit=0.1)
        yield from copies(scratch, sshd.folder / "config")
        hutch("rm", "far")


def in_podman(scratch: Path) -> Iterator[Row]:
    root = scratch / "root"
    (root / "bin").mkdir(parents=True)
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    timed("cp", "/bin/busybox", root / "bin")
    for name in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
        if name != "busybox":
            (root / "bin" / name).symlink_to("busybox")
    timed("tar", "-C", root, "--owner=0", "--group=0", "-cf", scratch / "root.tar", ".")
    hutch("image", "import", scratch / "root.tar", "base")
    if not (podman := podman_with_base(scratch)):
        return
    podman.append(PODMAN_RUN[0])
    timed(*podman, "run", "--detach", "--name=box", *PODMAN_RUN[2:], "sleep", str(DEADLINE_SECONDS))
    hutch("start", "box", "--on", f"exec:{' '.join(podman)} exec -i box")
    ours, theirs = medians(
        lambda: exec_true("box"), lambda: timed(*podman, "exec", "box", "true"), runs=15
    )
    hutch("rm", "box")
    timed(*podman, "rm", "--force", "--time=0", "box")
    timed(*podman, "rmi", "--all")
    yield Ratio("hutch exec in a container", ours, theirs, "podman exec", limit=0.1)


def measure(scratch: Path) -> Iterator[Row]:
    yield from over_ssh(scratch)
    yield from in_podman(scratch)
