"""Real containers of a rootless podman that has no state but this folder, and no network."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

SETTINGS = ["alternatives", "chromium", "chromium.d", "dbus-1", "fonts", "ld.so.cache", "xdg"]
PASSWD = """root:x:0:0::/root:/bin/sh
dev:x:1234:1234::/home/dev:/bin/sh
nobody:x:65534:65534::/nonexistent:/bin/false
"""
# crun refuses hybrid cgroups, and the default ulimits can be above those that a caller has.
CONF = """[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
"""


class Podman:
    """Puts itself on the PATH of `hutch`, also as `docker`, whose commands it takes too."""

    def __init__(self, hutch, folder):
        self.folder = folder
        self.program = folder / "bin/podman"
        self.program.parent.mkdir()
        (folder / "run").mkdir(mode=0o700)
        (folder / "containers.conf").write_text(CONF)
        words = ["env", f"CONTAINERS_CONF={folder}/containers.conf", f"HOME={folder}"]
        words += [f"DBUS_SESSION_BUS_ADDRESS=unix:path={folder}/none"]  # or it launches a bus
        words += [f"XDG_RUNTIME_DIR={folder}/run", shutil.which("podman"), "--storage-driver=vfs"]
        self.program.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        self.program.chmod(0o755)
        self.program.with_name("docker").symlink_to("podman")
        hutch.env["PATH"] = f"{self.program.parent}:{hutch.env['PATH']}"

    def __call__(self, *args):
        done = subprocess.run(
            [self.program, *args], capture_output=True, text=True, timeout=60, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def root(self, name):
        """An empty root filesystem."""
        root = self.folder / name
        for path, mode in ("", 0o755), ("etc", 0o755), ("root", 0o700), ("tmp", 0o1777):
            (root / path).mkdir()
            (root / path).chmod(mode)
        (root / "etc/passwd").write_text(PASSWD)
        return root

    def run(self, name, root, *options, sleep="sleep"):
        """Starts a container whose first process, like many, reaps nothing."""
        options = [f"--name={name}", "--network=none", "--stop-timeout=0", *options]
        self("run", "--detach", *options, "--rootfs", root, sleep, "3600")

    def run_with_our_programs(self, name, *options):
        """Starts a container that has this machine's /usr."""
        root = self.root(name)
        for link in Path("/").iterdir():
            if link.is_symlink() and link.resolve().is_relative_to("/usr"):
                (root / link.name).symlink_to(link.readlink())
        shown = [Path("/usr"), Path("/opt"), Path("/var/cache/fontconfig")]
        shown += [Path("/etc", each) for each in SETTINGS]
        volumes = [f"--volume={path}:{path}:ro" for path in shown if path.exists()]
        self.run(name, root, *volumes, *options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self("rm", "--all", "--force", "--time=0")
        of_other_ids = ["find", self.folder, "!", "-user", "root", "-prune"]
        self("unshare", *of_other_ids, "-exec", "rm", "-rf", "{}", "+")
        # The process that holds podman's user namespace.
        os.kill(int((self.folder / "run/libpod/tmp/pause.pid").read_text()), signal.SIGKILL)


@contextlib.contextmanager
def placed(hutch, folder):
    with Podman(hutch, folder) as podman:
        podman.run_with_our_programs("dev", "--shm-size=256m")
        yield ["--on", "podman://dev"]
