"""A guest that is alive and says nothing."""

import contextlib
import json
import os
import signal

from harness import Sandbox, read_until, wait_until


@contextlib.contextmanager
def silenced(hutch, name="hutch-guest"):
    (process,) = hutch.processes(name)
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


def test_it_is_unreachable_and_every_timeout_holds(hutch, server):
    server.json("POST", "/v1/sandboxes", {"name": "box"})
    box = Sandbox(hutch, "box")
    script = "trap '' TERM; echo begun; exec sleep 300"
    begun = box.popen("sh", "-c", script, flags=["--timeout", "2s"])
    read_until(begun.stdout, b"begun\n")
    lasting = box.popen("sh", "-c", "echo begun; until [ -e go ]; do sleep .1; done")
    read_until(lasting.stdout, b"begun\n")
    with silenced(hutch):
        untimed = box.popen("true")
        late = box.popen("sleep", "300", flags=["--timeout", "100ms"])
        arguments = json.dumps({"command": "sleep 300", "timeout_ms": 100})
        tool = hutch.popen("call", "box", "shell_exec", arguments)
        status = box.status()
        assert status["state"] == "unreachable" and "guest" in status["detail"]
        assert [each["state"] for each in hutch.json("ls")] == ["unreachable"]
        assert "hutch stop box" in hutch.error("start", "box")["hint"]

        request = {"argv": ["sleep", "300"], "timeout_ms": 100}
        lines = server.open("POST", "/v1/sandboxes/box/exec", request).read().splitlines()
        assert json.loads(lines[-1]) == {"exit_code": 124, "timed_out": True}
        result = json.loads(tool.communicate(timeout=30)[0])
        assert (result["exit_code"], result["timed_out"]) == (124, True)
        assert (begun.wait(30), late.wait(30), untimed.wait(30)) == (124, 124, 125)
        assert b"hutch stop box" in untimed.stderr.read()

    wait_until(lambda: box.status()["state"] == "running", "the guest to answer")
    box.sh("touch go")
    assert lasting.wait(30) == 0
    wait_until(lambda: not hutch.processes("sleep"), "the commands that timed out to end")


def test_start_waits_for_a_guest_that_is_only_late(hutch):
    box = hutch.start("box")
    with silenced(hutch):
        start = hutch.popen("start", "box")
        assert [box.status()["state"] for _ in range(2)] == ["unreachable"] * 2
    assert start.wait(30) == 0


def test_a_timeout_holds_behind_a_silent_keeper(hutch):
    box = hutch.start("box")
    command = box.popen("sh", "-c", "echo begun; exec sleep 300", flags=["--timeout", "2s"])
    read_until(command.stdout, b"begun\n")
    with silenced(hutch, "hutch-keeper"):
        assert command.wait(30) == 124


def test_a_slow_reader_is_not_taken_for_a_silent_guest(sandbox):
    # It fills every buffer on the way, says how much that took, and ends well within its timeout.
    fill = """
import os, select
os.set_blocking(1, False)
total = 0
while select.select([], [1], [], 0.2)[1]:
    total += os.write(1, bytes(4096))
print(total, file=open("total", "w"))
"""
    command = sandbox.popen("python3", "-c", fill, flags=["--timeout", "3s"])
    sandbox.exec("sleep", "8")  # past that, and past the keeper's patience
    output, _ = command.communicate(timeout=30)
    assert (command.returncode, len(output)) == (0, int(sandbox.sh("cat total")))
