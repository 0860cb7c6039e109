"""--on ssh://, and what any remote sandbox does when its link drops."""

import contextlib
import getpass
import json
import os
import shutil
import signal
import subprocess

import pytest

from harness import on_ssh, processes, read_until, wait_until
from harness.browser import Browser

ON = ("--on", "ssh://far")


@pytest.fixture(scope="module")
def machine(module_hutch, tmp_path_factory):
    with on_ssh.machine(module_hutch, tmp_path_factory.mktemp("far")) as sshd:
        yield sshd


@pytest.fixture
def far(machine):
    yield machine
    machine.configure()


@pytest.fixture
def hutch(module_hutch, far):
    return module_hutch


def await_state(sandbox, state):
    return wait_until(lambda: (now := sandbox.status())["state"] == state and now, state)


def visits(far, name):
    return list(far.home.glob(f".local/share/hutch/visitors/{name}-*"))


def start_sleeper(hutch, sandbox):
    """The id that a new process inside has out here."""
    earlier = hutch.processes("sleep")
    sandbox.exec("sleep", "600", flags=["--detach"])
    known = {process.pid for process in earlier}
    return wait_until(lambda: {each.pid for each in hutch.processes("sleep")} - known).pop()


def test_work_goes_on_while_the_link_is_cut_and_all_comes_back_at_the_same_urls(hutch, far):
    box = Browser(hutch, "cut", *ON, "--engine", "shell")
    box.call("browser_evaluate", expression="window.kept = 'same page'")
    assert far.run("ss", "-Hlntu") == ""
    script = "mkfifo gate; echo began; read word <gate; echo $word >result"
    command = box.popen("sh", "-c", script)
    read_until(command.stdout, b"began\n")

    with far.cut():
        assert command.wait(40) == 125
        assert b"work inside goes on" in command.stderr.read()
        wait_until(lambda: "ssh exited with status 255" in box.status().get("detail", ""))
        assert box.status()["state"] == "unreachable"
        assert "is unreachable" in box.exec("true", status=125).stderr

    await_state(box, "running")
    wait_until(lambda: box.service()["status"] == "ready", "the browser")
    assert box.service()["cdp_url"] == box.cdp_url
    assert box.call("browser_evaluate", expression="kept")["value"] == "same page"
    box.sh("echo finished >gate")
    wait_until(lambda: box.sh("cat result", status=None) == "finished\n", "the command's end")
    hutch.run("rm", "cut")
    assert not visits(far, "cut")


def test_a_stop_that_did_not_get_through_says_so_and_the_next_start_carries_it_out(hutch, far):
    box = hutch.start("stop", *ON, "--add-host=private.test:127.0.0.1")
    told = json.loads((visits(far, "stop")[0] / "sandbox.json").read_text())
    assert told == {"version": 1, "name": "stop", "nested": False}
    box.sh("echo kept >file")
    sleeper = start_sleeper(hutch, box)
    with far.cut():
        assert "is unreachable" in hutch.error("stop", "stop")["message"]
        assert "rm --force" in hutch.error("rm", "stop")["hint"]
        assert box.status()["state"] == "unreachable"
        assert processes.alive(sleeper)
    hutch.run("start", "stop")
    assert not processes.alive(sleeper)
    assert box.sh("cat file") == "kept\n"

    with far.cut():
        [folder] = visits(far, "stop")
        for guest in hutch.processes("hutch-guest"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(guest.pid, signal.SIGKILL)
        folder.rename(far.folder / "lost")
    assert "nothing of it is left" in await_state(box, "gone")["detail"]
    assert hutch.error("start", "stop")["code"] == "not_found"
    hutch.run("rm", "stop")


def test_the_ttl_holds_there_without_a_keeper_and_abandoned_files_are_cleared(hutch, far):
    hutch.run("start", "brief", *ON, "--ttl", "4s", status=None)  # If slow, the keeper ends it.
    for process in hutch.processes("hutch-monitor") + hutch.processes("hutch-keeper"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not hutch.processes("hutch-guest"), "the guest's own end")
    hutch.run("rm", "brief", "--force")

    visitors = far.home / ".local/share/hutch/visitors"
    for name, throwaway in (("abandoned", True), ("lasting", False)):
        config = visitors / f"{name}-0/sandbox.json"
        config.parent.mkdir(parents=True)
        config.write_text(json.dumps({"version": 1, "throwaway": throwaway}))
        os.utime(config, (0, 0))
    hutch.run("run", *ON, "--", "true")
    assert not visits(far, "abandoned")
    assert visits(far, "lasting")


@pytest.mark.parametrize(("shell", "host"), [("tcsh", "far"), ("fish", "[::1]")])
def test_the_login_shell_may_print_and_the_users_forwarding_stays_off(hutch, far, shell, host):
    forwarding = "ForwardAgent yes\nRemoteForward 7001 127.0.0.1:1\nRequestTTY force\n"
    far.configure(
        client=forwarding + "RemoteCommand false\nSessionType none\nHost ::1\nHostName ::1\n",
        profile="printf 'Welcome\\n\\001hutch'; echo tired >&2",
        shell=shell,
    )
    box = hutch.start(shell, "--on", f"ssh://{getpass.getuser()}@{host}:{far.port}")
    assert box.exec("cat", input=bytes(range(256))).stdout_bytes == bytes(range(256))
    assert far.run("ss", "-Hlntu") == ""
    hutch.run("rm", shell)


def test_a_jump_host_leads_to_a_machine_that_only_it_reaches(hutch, far):
    far.configure(client="Host behind\nProxyJump far\n")
    with far.inner_server(2222):
        assert hutch.run("run", "--on", "ssh://behind:2222", "--", "echo", "hi").stdout == "hi\n"
    assert not visits(far, "run")


def test_an_open_master_serves_where_no_key_does(hutch, far):
    shared = f"ControlPath {far.folder}/master\nControlMaster auto\n"
    far.configure(client=shared)
    command = [far.folder / "bin/ssh", "far", "echo open; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as master:
        read_until(master.stdout, b"open\n")
        far.configure(client=shared + "PubkeyAuthentication no\n")
        assert hutch.run("run", *ON, "--", "echo", "hi").stdout == "hi\n"
        assert master.communicate(b"still there", timeout=40)[0] == b"still there"


def test_a_launch_that_is_called_off_leaves_no_command_running(hutch, tmp_path):
    stall = f"exec:mkdir {tmp_path}/first && exec tail -f /dev/null; false"
    command = [hutch.program, "start", "stalled", "--on", stall]
    with subprocess.Popen(command, env=hutch.env, stderr=subprocess.DEVNULL):
        [stalled] = wait_until(lambda: hutch.processes("tail"), "the launch")
        hutch.run("rm", "stalled", "--force")
    wait_until(lambda: not processes.alive(stalled.pid), "its end")


def test_errors_name_the_cause_and_leave_nothing(hutch, far):
    for address in ("", "-oProxyCommand=x", "a b", "far:0", "far:x", "[::1", "::1", "$(x)@far"):
        error = hutch.error("start", "bad", "--on", f"ssh://{address}", status=None)
        assert "is not [USER@]HOST[:PORT]" in error["message"]

    (far.folder / "known_hosts").write_text("")
    assert "check its host key" in hutch.error("start", "bad", *ON)["hint"]
    assert (far.folder / "known_hosts").read_text() == ""

    far.configure(client="PubkeyAuthentication no\n")
    error = hutch.error("start", "bad", *ON)
    assert "Permission denied" in error["message"]
    assert "ssh-add" in error["hint"]
    assert "bad" not in [each["name"] for each in hutch.json("ls")]


def test_another_architecture_needs_its_guest_and_old_guests_are_cleared(hutch, far, tmp_path):
    (tmp_path / "uname").write_text("#!/bin/sh\necho Linux riscv64\n")
    (tmp_path / "uname").chmod(0o755)
    far.configure(profile=f"PATH={tmp_path}:$PATH; export XDG_CACHE_HOME={tmp_path}/cache")
    error = hutch.error("start", "other", *ON)
    assert "the other end is riscv64" in error["message"]
    assert "libexec/hutch/riscv64/hutch-guest" in error["hint"]

    cache, prefix = tmp_path / "cache/hutch", tmp_path / "prefix"
    old, recent, foreign = (cache / name for name in ("0" * 24 + "-x", "1" * 24 + "-x", "notes"))
    for folder in (old, recent, foreign):
        folder.mkdir(parents=True)
    for folder in (old, foreign):
        os.utime(folder, (0, 0))
    shutil.copytree(hutch.program.parents[1], prefix)
    (prefix / "libexec/hutch/riscv64").mkdir()
    shutil.copy(prefix / "libexec/hutch/hutch-guest", prefix / "libexec/hutch/riscv64")
    command = [prefix / "bin/hutch", "run", *ON, "--", "echo", "ran"]
    racers = [subprocess.Popen(command, env=hutch.env, stdout=subprocess.PIPE) for _ in range(2)]
    assert [racer.communicate(timeout=60)[0] for racer in racers] == [b"ran\n"] * 2
    assert [path.name for path in cache.glob("*-riscv64/libexec/hutch/*")] == ["hutch-guest"]
    assert [folder.exists() for folder in (old, recent, foreign)] == [False, True, True]
