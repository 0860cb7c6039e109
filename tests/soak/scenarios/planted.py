"""Plants a leak of each kind, and damage to stored data, to show that the checks see them."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from harness import processes, wait_until

from .. import census, cgroups, small_disk, stored

DISK = {"blocks": 1024, "inodes": 256}  # It comes with the right to mount.

# Does what each line says, and answers with an empty one.
SERVANT = "import os, sys\nfor line in sys.stdin: exec(line); print(flush=True)"


@contextlib.contextmanager
def servant():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVANT], **pipes) as process:

        def order(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"

        order("pass")
        yield order


@contextlib.contextmanager
def seen(trial, kind, named=""):
    before = census.steady_count()
    yield
    leaks = census.leaks_since(before, patience=0)
    if not any(each == kind and str(named) in what for each, what in leaks):
        trial.fault(f"the census missed a {kind} {named}")
    trial.planted += 1


def plant_leaks(trial, undo):
    with seen(trial, "process"):
        order = undo.enter_context(servant())
    with seen(trial, "descriptor"):
        order("os.dup(0)")
    with seen(trial, "zombie"):
        order("os.waitid(os.P_PID, os.fork() or os._exit(0), os.WEXITED | os.WNOWAIT)")
    with seen(trial, "process", "sleep"):  # One that has lost its parent.
        script = "setsid sleep 600 >&- & echo $!"
        orphan = int(subprocess.check_output(["sh", "-c", script]))
        undo.callback(os.kill, orphan, 9)
        wait_until(lambda: processes.find(orphan).name == "sleep", "the orphan")

    for folder in (trial.hutch.home, trial.hutch.env["XDG_RUNTIME_DIR"], *census.FOLDERS):
        with seen(trial, "file", file := Path(folder, "planted")):
            file.touch()
            undo.callback(file.unlink)
    point = trial.hutch.home / "point"
    point.mkdir()
    undo.callback(point.rmdir)
    with seen(trial, "mount", point):
        assert small_disk.mount_tmpfs(point)
        undo.callback(small_disk.libc.umount, bytes(point))
    for folder in cgroups.own_folders() if trial.limits else []:
        with seen(trial, "cgroup", group := folder / "planted"):
            group.mkdir()
            undo.callback(group.rmdir)


def plant_damage(trial):
    box = trial.hutch.start("box", *trial.limits)
    if trial.limits:
        assert any(kind == "cgroup" for kind, _ in census.count()), "its cgroups are out of sight"
    damage = {
        "sandbox.json.1.tmp": "was left",
        "runtime.json": "half written",
        "keeper.log": "SIGSEGV",
    }
    for name, complaint in damage.items():
        stored.check(trial.hutch.home)
        (box.folder / name).write_text("{ the keeper was killed by SIGSEGV")
        try:
            stored.check(trial.hutch.home)
            trial.fault(f"the check of stored files missed {name}")
        except AssertionError as failure:
            assert complaint in str(failure), failure
        (box.folder / name).unlink()
        trial.planted += 1
    trial.hutch.run("rm", "box")


def run(trial):
    trial.planted = 0
    with contextlib.ExitStack() as undo:
        plant_leaks(trial, undo)
    plant_damage(trial)
    trial.notes.append(f"{trial.planted} leaks and damaged files planted")
