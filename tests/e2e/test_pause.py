"""`pause` and `resume`, by signals and by the freezer."""

import os
import signal
from pathlib import Path

import pytest

from harness import processes, read_until, wait_until

METHODS = ["signals", pytest.param("freezer", marks=pytest.mark.root)]

# Counts in a second thread, as the size of a file.
COUNTER = """
import threading, time
def count():
    with open("count", "ab", buffering=0) as file:
        for _ in range(120_000):
            file.write(b".")
            time.sleep(0.001)
threading.Thread(target=count).start()
"""


def start(hutch, method):
    return hutch.start("box", *(["--pids", "100"] if method == "freezer" else []))


def kill_keeper(box):
    keeper = box.status()["keeper_pid"]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: box.status().get("keeper_pid", keeper) != keeper, "a new keeper")


@pytest.mark.parametrize("method", METHODS)
def test_nothing_runs_during_a_pause_even_under_a_new_keeper(hutch, method):
    box = start(hutch, method)
    box.exec("python3", "-c", COUNTER, flags=["--detach"])
    count = box.folder / "local/workspace/count"
    wait_until(lambda: count.exists() and count.stat().st_size, "the counter")
    command = box.popen("sh", "-c", "echo ready; until [ -e go ]; do sleep 0.02; done; exit 7")
    read_until(command.stdout, b"ready\n")

    status = hutch.json("pause", "box")
    halted_at = count.stat().st_size
    assert (status["state"], status["paused_by"], status["was_paused"]) == ("paused", method, False)
    assert hutch.json("pause", "box")["was_paused"]
    assert hutch.json("start", "box")["state"] == "paused"
    assert method in hutch.run("status", "box").stdout
    assert "hutch resume box" in box.exec("true", status=125).stderr
    assert box.refusal("file_list")["code"] == "unavailable"
    assert count.stat().st_size == halted_at

    assert hutch.json("resume", "box")["state"] == "running"
    box.exec("touch", "go")
    assert command.wait(60) == 7

    hutch.run("pause", "box")
    halted_at = count.stat().st_size
    kill_keeper(box)
    assert "paused" in box.exec("true", status=125).stderr
    wait_until(lambda: box.status().get("paused_by") == method, "the status")
    assert count.stat().st_size == halted_at
    hutch.run("resume", "box")
    wait_until(lambda: count.stat().st_size > halted_at, "the counter to go on")
    assert not hutch.json("resume", "box")["was_paused"]


@pytest.mark.parametrize("method", METHODS)
def test_a_stop_lets_paused_programs_save_their_work(hutch, method):
    box = start(hutch, method)
    script = "trap 'echo >saved; exit' TERM; sleep 300 & echo >ready; wait"
    box.exec("sh", "-c", script, flags=["--detach"])
    wait_until((box.folder / "local/workspace/ready").exists, "the trap")
    hutch.run("pause", "box")
    hutch.run("stop", "box")
    assert (box.folder / "local/workspace/saved").exists()
    assert "stopped" in hutch.error("pause", "box")["message"]
    assert hutch.json("start", "box")["state"] == "running"
    box.exec("true")


def test_a_process_that_was_stopped_before_stays_so(hutch, sandbox):
    sandbox.exec("sh", "-c", "printf halted >/proc/self/comm; kill -STOP $$", flags=["--detach"])
    wait_until(lambda: hutch.processes("halted"), "the process")
    (process,) = hutch.processes("halted")
    stat = Path(f"/proc/{process.pid}/stat")
    wait_until(lambda: ") T " in stat.read_text(), "its stop")
    hutch.run("pause", "box")
    hutch.run("resume", "box")
    assert processes.alive(process.pid) and ") T " in stat.read_text()


def test_a_secret_that_is_set_during_a_pause_is_trusted_after_it(hutch, sandbox):
    hutch.run("pause", "box")
    secret = ["api", "--host=api.test", "--env=TOKEN", "--sandbox", "box"]
    hutch.run("secret", "set", *secret, input="s3cret-77e1")
    assert hutch.json("start", "box")["state"] == "paused"
    hutch.run("resume", "box")
    assert "BEGIN CERTIFICATE" in sandbox.sh("cat /tmp/.hutch/extra-cas.pem")
    assert "cannot give" not in (sandbox.folder / "keeper.log").read_text()


def test_a_browser_is_taken_up_at_the_resume_if_its_keeper_died_meanwhile(hutch):
    box = hutch.start("box")
    url = hutch.json("browser", "start", "--session-id", "box")["services"]["browser"]["cdp_url"]
    box.call("browser_evaluate", expression="window.kept = 5")
    hutch.run("pause", "box")
    kill_keeper(box)
    assert box.status()["services"] == {"browser": {"status": "ready"}}
    assert "browser" in hutch.run("status", "box").stdout
    hutch.run("resume", "box")
    assert box.call("browser_evaluate", expression="window.kept")["value"] == 5
    assert box.status()["services"]["browser"]["cdp_url"] == url
