"""A state folder on a disk that a test can fill."""

import contextlib
import errno
import subprocess
from pathlib import Path

from .runner import Hutch
from .waiting import read_until


class SmallDisk:
    """`hutch` keeps its state on it. Outside Hutch, a path of that is `seen(path)`."""

    def __init__(self, hutch, pid):
        self.hutch = hutch
        self._root = Path(f"/proc/{pid}/root")
        self._filler = self.seen(hutch.home / "filler")

    def seen(self, path):
        return self._root / Path(path).relative_to("/")

    def fill(self):
        with self._filler.open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def empty(self):
        self._filler.unlink(missing_ok=True)


@contextlib.contextmanager
def small_disk(folder, size="128m"):
    """A tmpfs in a mount namespace, which each `hutch` enters."""
    script = f'mount -t tmpfs -o size={size},mode=700 none "$1" && echo ready && exec cat'
    (folder / "state").mkdir()
    command = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "sh", folder / "state"], **pipes) as holder:
        read_until(holder.stdout, b"ready\n")
        with Hutch(folder) as hutch:
            enter = f"nsenter --target {holder.pid} --user --mount --preserve-credentials"
            wrapper = folder / "hutch"
            wrapper.write_text(f'#!/bin/sh\nexec {enter} {hutch.program} "$@"\n')
            wrapper.chmod(0o755)
            hutch.program = wrapper
            disk = SmallDisk(hutch, holder.pid)
            try:
                yield disk
            finally:
                disk.empty()
                for sandbox in hutch.json("ls"):
                    hutch.run("rm", sandbox["name"], "--force")
