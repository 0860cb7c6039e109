"""Sandboxes in containers that Hutch did not make. test_placements.py has what all share."""

import re
import shutil
from pathlib import Path

import pytest

from harness import read_until, wait_until
from harness.computers import Computer
from harness.images import BUSYBOX
from harness.on_podman import Podman

pytestmark = pytest.mark.subordinate
# One in a session of its own, and one that has also lost its parent and its environment.
DAEMONS = "setsid sleep 701 & (env -i setsid sleep 702 &)"


@pytest.fixture(scope="module")
def podman(module_hutch, tmp_path_factory):
    with Podman(module_hutch, tmp_path_factory.mktemp("podman")) as engine:
        yield engine


@pytest.fixture
def hutch(module_hutch, podman):
    yield module_hutch
    for folder in list(module_hutch.home.glob("sandboxes/[!.]*/")):
        module_hutch.run("rm", folder.name, "--force")


@pytest.fixture(scope="module")
def dev(podman):
    podman.run_with_our_programs("dev", "--env=FLAVOUR=plum")
    return "podman://dev"


def sleepers(podman):
    """The state of each `sleep` in the container, by its argument."""
    lines = [line.split() for line in podman("exec", "dev", "ps", "-eo", "s,args").splitlines()]
    return {words[2]: words[0] for words in lines if words[1] == "sleep"}


def start_daemons(box):
    box.sh(DAEMONS + "; until [ $(pgrep -cf '^sleep 70') = 2 ]; do sleep 0.01; done")


def waiting_command(box):
    command = box.popen("sh", "-c", "echo ready; exec sleep 300")
    read_until(command.stdout, b"ready\n")
    return command


def test_hutch_pauses_counts_and_ends_only_what_it_started(hutch, podman, dev):
    podman("exec", "--detach", "dev", "sleep", "900")
    box = hutch.start("box", "--on", dev)
    assert box.sh("echo $(id -un) $HOME $PWD $FLAVOUR") == "root /root /workspace plum\n"
    start_daemons(box)
    hutch.run("pause", "box")
    assert sleepers(podman) == {"3600": "S", "900": "S", "701": "T", "702": "T"}
    status = box.status()
    assert status["usage"]["pids"] == 3  # with their subreaper
    assert status["isolation"]["namespaces"] == []
    assert "its own network" in " ".join(status["isolation"]["notes"])
    assert status["template"] == ""
    assert "cannot be enforced" in hutch.error("net", "deny", "box", "example.test")["message"]

    refusal = hutch.error("start", "second", "--on", dev)
    assert 'sandbox "box" is running there' in refusal["message"]
    hutch.run("stop", "box")
    assert sleepers(podman).keys() == {"3600", "900"}

    hutch.run("start", "box")
    start_daemons(box)
    box.exec("sh", "-c", "kill -KILL $(ps -o ppid= $PPID); sleep 300", status=125)
    wait_until(lambda: box.status()["state"] == "stopped", "the guest's end to be noticed")
    assert sleepers(podman).keys() == {"3600", "900"}


def test_a_profile_outlasts_a_restart_and_removal_is_reported(hutch, podman, http_server):
    podman.run_with_our_programs("brief")
    site = http_server({"/": "<input type=file aria-label=File>"})
    browser = ["browser", "start", "--session-id=box", "--engine=shell", "--profile-id=work"]
    browser += ["--profile-mode=persistent", f"--url=http://site.test:{site.port}/"]
    hutch.start("box", "--on=podman://brief", "--add-host=site.test:127.0.0.1")
    box = Computer(hutch, "box")
    hutch.run(*browser)
    assert set(box.sh("ps -eo user,args | awk '/[-]-type=/ {print $1}'").split()) == {"nobody"}
    box.evaluate("localStorage.fruit = 'quince'")
    box.sh("umask 077 && echo private >key")
    ref = re.search(r'"File" \[ref=(\w+)', str(box.call("browser_read")))[1]
    box.call("browser_upload", ref=ref, paths=["key"])
    assert box.evaluate("document.querySelector('input').files[0].text()") == "private\n"
    box.sh("ln -s $PWD/key /tmp/bait && chown -h nobody /tmp/bait")
    box.refusal("browser_upload", ref=ref, paths=["/tmp/bait"])
    assert box.sh("find /var/lib/hutch-guest -name bait") == ""
    hutch.run("browser", "stop", "box")

    command = waiting_command(box)
    podman("stop", "brief")
    assert b'container "brief" is not running' in command.communicate(timeout=60)[1]
    wait_until(lambda: box.status()["state"] == "stopped", "the sandbox to count as stopped")
    podman("start", "brief")
    hutch.run("start", "box")
    hutch.run(*browser)
    assert box.evaluate("localStorage.fruit") == "quince"

    command = waiting_command(box)
    podman("rm", "--force", "--time=0", "brief")
    assert b'podman has no container "brief"' in command.communicate(timeout=60)[1]
    wait_until(lambda: box.status()["state"] == "gone", "the sandbox to count as gone")


def test_a_prefix_reaches_an_ordinary_user_with_no_home(hutch, podman):
    podman.run_with_our_programs("plain", "--user=4321", "--cap-drop=all")
    box = hutch.start("box", "--on", "exec:podman exec -i --detach-keys= plain")
    assert box.sh("touch here ~/there && id -u") == "4321\n"
    started = hutch.json("browser", "start", "--session-id=box", "--engine=shell")
    assert started["services"]["browser"]["status"] == "ready"
    assert "run only as" in box.exec("true", flags=["--user=root"], status=None).stderr


def test_busybox_is_enough_and_less_is_explained(hutch, podman):
    if b"libasan.so" in Path(shutil.which("hutch")).read_bytes():
        return  # only the plain build's guest is static
    root = podman.root("tiny")
    (root / "bin").mkdir()
    shutil.copy(BUSYBOX, root / "bin/sleep")
    podman.run("tiny", root, "--read-only", "--read-only-tmpfs=false", sleep="/bin/sleep")
    assert "has no /bin/sh" in hutch.error("start", "box", "--on=docker://tiny")["message"]

    for name in ("sh", "uname", "mkdir", "cat", "head", "wc", "chmod", "mv", "rm", "id", "touch"):
        (root / "bin" / name).symlink_to("sleep")
    assert "cannot write to" in hutch.error("start", "box", "--on=docker://tiny")["message"]

    podman.run("writable", root, sleep="/bin/sleep")
    ran = hutch.run("run", "--on=docker://writable", "--", "cat", input=b"text")
    assert ran.stdout == "text"


def test_what_cannot_work_is_refused(hutch):
    for options, words in [
        (["--on=podman://--privileged"], "not the name or id of a container"),
        (["--on=podman://absent"], 'podman has no container "absent"'),
        (["--on=podman://dev", "--net=none"], "--net"),
        (["--on=podman://dev", "--memory=1g"], "--memory"),
        (["--on=exec:true"], "did not run what it was given"),
    ]:
        assert words in hutch.error("start", "box", *options, status=None)["message"]
    assert hutch.run("ls", "--json").stdout.count("box") == 0
