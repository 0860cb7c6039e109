"""What the keeper gives up, as the kernel reports it, and what its monitor still does for it."""

import contextlib
import ctypes
import os
import shutil
import signal
import struct
import threading
from pathlib import Path

import pytest

from harness import processes, wait_until
from harness.server import KEY
from harness.stand_in import StandIn
from test_net import status_of

DAC_READ_SEARCH = 1 << 2
CALLERS = ["user", pytest.param("root", marks=pytest.mark.root)]


def facts(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def capabilities(pid):
    sets = {name: int(value, 16) for name, value in facts(pid).items() if name.startswith("Cap")}
    if os.geteuid() != 0:
        del sets["CapBnd"]  # Only root can shrink it.
    return sets


def assert_confined(pid, kept):
    ours, theirs = facts(os.getpid()), facts(pid)
    assert theirs["NoNewPrivs"] == "1"
    assert int(theirs["Seccomp_filters"]) == int(ours["Seccomp_filters"]) + 1
    sets = capabilities(pid)
    assert (sets.pop("CapInh"), sets.pop("CapAmb")) == (0, 0)
    assert set(sets.values()) == {kept if os.geteuid() == 0 else 0}


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not processes.alive(pid), "the process to end")


@pytest.mark.parametrize("caller", CALLERS)
def test_a_keeper_and_its_successor_are_confined(sandbox, caller):
    first = sandbox.status()["keeper_pid"]
    assert_confined(first, DAC_READ_SEARCH)
    kill(first)
    assert_confined(sandbox.status()["keeper_pid"], DAC_READ_SEARCH)
    assert "less confined" not in (sandbox.folder / "keeper.log").read_text()


@pytest.mark.parametrize("caller", CALLERS)
def test_a_remote_sandboxs_keeper_is_confined_and_its_command_is_not(hutch, caller):
    with contextlib.closing(StandIn(hutch)) as guest:
        keeper = hutch.start("box", "--on", guest.remote).status()["keeper_pid"]
        assert_confined(keeper, DAC_READ_SEARCH)
        monitor = processes.find(keeper).parent
        [command] = processes.descendants(monitor, excluding={keeper})
        for fact in "NoNewPrivs", "Seccomp_filters", "CapEff":
            assert facts(command.pid)[fact] == facts(os.getpid())[fact]
        hutch.run("rm", "box")


def test_a_slow_remote_profile_holds_up_no_other_call(hutch):
    asked, allowed = threading.Event(), threading.Event()

    class Gated(dict):
        def get(self, operation, otherwise):
            if operation == "open_profile":
                asked.set()
                allowed.wait()
            return otherwise

    with contextlib.closing(StandIn(hutch)) as guest:
        guest.far = Gated()
        box = hutch.start("box", "--on", guest.remote)
        start = hutch.popen("browser", "start", "--session-id", "box", "--profile-id", "work")
        try:
            assert asked.wait(60)
            assert box.exec("true").stdout == "hello"
            assert box.status()["state"] == "running"
            assert start.poll() is None
        finally:
            allowed.set()
        assert start.wait(60) == 0
        hutch.run("rm", "box")


@pytest.mark.root
def test_roots_recording_reaches_another_users_artifacts(hutch, sandbox):
    os.chown(hutch.home / "artifacts/box", 65100, 65100)
    hutch.run("browser", "start", "--session-id", "box", "--record-video")
    assert_confined(sandbox.status()["keeper_pid"], DAC_READ_SEARCH)
    assert len(list((hutch.home / "artifacts/box").glob("*.mp4"))) == 1


def test_no_other_process_of_the_user_can_look_into_the_keeper_or_its_monitor(hutch, sandbox):
    [monitor] = hutch.processes("hutch-monitor")
    for pid in monitor.pid, sandbox.status()["keeper_pid"]:
        for file in "mem", "environ", "maps":
            with pytest.raises(PermissionError):
                Path(f"/proc/{pid}/{file}").read_bytes()


@pytest.mark.root
def test_a_keeper_does_not_inherit_the_servers_key(hutch, server):
    server.json("POST", "/v1/sandboxes", {"name": "box"})
    variables = Path(f"/proc/{hutch.json('status', 'box')['keeper_pid']}/environ").read_bytes()
    assert b"HUTCH_HOME=" in variables and KEY.encode() not in variables


@pytest.mark.parametrize("caller", CALLERS)
def test_a_keeper_that_has_lost_its_monitor_still_ends_its_sandbox(hutch, caller):
    box = hutch.start("box")
    [monitor] = hutch.processes("hutch-monitor")
    keeper = box.status()["keeper_pid"]
    kill(monitor.pid)
    assert box.sh("echo alive") == "alive\n"
    os.kill(keeper, signal.SIGTERM)
    wait_until(lambda: not hutch.processes(), "the sandbox to end")
    assert box.status()["state"] == "stopped"


def test_a_deny_rule_holds_without_the_monitor_and_a_start_brings_one(hutch, pinned, http_server):
    url = f"http://site.test:{http_server({'/': 'ok'}).port}/"
    pinned.exec("sleep", "600", flags=["--detach"])
    sleepers = wait_until(lambda: {each.pid for each in hutch.processes("sleep")})
    [monitor] = hutch.processes("hutch-monitor")
    kill(monitor.pid)
    assert status_of(pinned, url) == 200
    assert hutch.json("net", "deny", "box", "site.test")["deny"] == ["site.test"]
    assert status_of(pinned, url) == 403
    assert "hutch start box" in hutch.error("net", "rm", "box", "site.test")["hint"]
    status = pinned.status()
    assert status["state"] == "running" and "its monitor has gone" in status["detail"]
    assert "detail" not in hutch.start("box").status()
    assert status_of(pinned, url) == 403
    hutch.run("net", "rm", "box", "site.test")
    assert status_of(pinned, url) == 200
    assert {each.pid for each in hutch.processes("sleep")} == sleepers


def test_control_that_changed_without_a_monitor_outlasts_the_next_start(hutch, sandbox):
    for who in ("human", "agent"):
        [monitor] = hutch.processes("hutch-monitor")
        kill(monitor.pid)
        hutch.run("control", sandbox.name, who)
        assert hutch.start(sandbox.name).status()["control"] == who


def test_a_lease_that_could_not_be_stored_does_not_end_with_a_stop(hutch, server):
    server.json("POST", "/v1/sandboxes", {"name": "box", "lease_ms": 3600_000})
    lease = hutch.home / "sandboxes/box/lease.json"
    wait_until(lease.exists, "the lease to begin")
    [monitor] = hutch.processes("hutch-monitor")
    kill(monitor.pid)
    lease.write_text(
        '{"version": 1, "ends_ms": 1}'
    )  # As after renewals that only the keeper knows.
    hutch.run("stop", "box")
    assert [each["name"] for each in hutch.json("ls")] == ["box"]


def test_no_link_leads_a_keeper_or_its_monitor_out_of_the_artifacts(hutch, sandbox, tmp_path):
    shutil.rmtree(hutch.home / "artifacts/box")
    (hutch.home / "artifacts/box").symlink_to(tmp_path)
    error = hutch.error("browser", "start", "--session-id", sandbox.name, "--record-video")
    assert "no link may lead out" in error["hint"]
    assert not list(tmp_path.iterdir())


def without_landlock():
    """A preexec_fn, after which landlock_create_ruleset() fails with ENOSYS."""
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0  # no_new_privs
    assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def test_a_kernel_without_landlock_shows_in_the_log_and_in_doctor(hutch):
    box = hutch.start("box", preexec_fn=without_landlock)
    assert "can read all your files" in (box.folder / "keeper.log").read_text()
    report = hutch.json("doctor", preexec_fn=without_landlock, status=None)
    [row] = (each for each in report["checks"] if each["name"] == "landlock")
    assert row["status"] != "ok" and "lsm=" in row["hint"]
