"""A mount below a :rw mount needs a mount point in the user's own folder, for a while."""

import os
import signal

import pytest

from harness import processes, wait_until


@pytest.fixture
def project(tmp_path):
    for folder in "project/theirs", "data":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "data/file").write_text("data")
    return tmp_path / "project"


def options(project):
    data = project.parent / "data"
    mounts = [f"{project}:/workspace:rw", f"{data}:a/b/c", f"{data}:a/d", f"{data}:theirs"]
    return [f"--mount={mount}" for mount in (*mounts, f"{data}/file:theirs.env")]


def listing(project):
    return sorted(str(path.relative_to(project)) for path in project.rglob("*"))


@pytest.mark.parametrize("caller", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_a_run_leaves_only_what_it_wrote(hutch, project, caller):
    show = ["cat", "a/b/c/file", "theirs.env"]
    assert hutch.run("run", *options(project), "--", *show).stdout == "datadata"
    assert listing(project) == ["theirs"]
    hutch.run("run", *options(project), "--", "touch", "a/written")
    assert listing(project) == ["a", "a/written", "theirs"]


def test_the_last_of_two_sandboxes_clears_up(hutch, project):
    hutch.start("first", *options(project))
    second = hutch.start("second", *options(project))
    hutch.run("stop", "first")
    assert second.sh("cat a/b/c/file theirs.env") == "datadata"
    hutch.run("rm", "second")
    assert listing(project) == ["theirs"]


@pytest.mark.parametrize("then", [["stop"], ["rm"], ["start", "stop"]])
def test_it_is_cleared_up_after_a_kill(hutch, project, then):
    hutch.start("box", *options(project))
    for name in "hutch-monitor", "hutch-keeper", "hutch-guest":
        for process in hutch.processes(name):
            os.kill(process.pid, signal.SIGKILL)
            wait_until(lambda pid=process.pid: not processes.alive(pid), f"the end of {name}")
    for verb in then:
        hutch.run(verb, "box")
    assert listing(project) == ["theirs"]


def test_clearing_up_follows_no_link(hutch, project, tmp_path):
    (tmp_path / "elsewhere/d").mkdir(parents=True)
    box = hutch.start("box", *options(project))
    box.sh('mv a moved && ln -s "$1" a', tmp_path / "elsewhere")
    hutch.run("stop", "box")
    assert (tmp_path / "elsewhere/d").is_dir()


def test_a_mount_that_is_lacking_is_named_as_it_is_typed(hutch, project):
    hutch.start("box")
    mount = f"{project}:/mnt/p:rw"
    assert hutch.error("start", "box", "--mount", mount)["message"].endswith(f"it lacks {mount}")
