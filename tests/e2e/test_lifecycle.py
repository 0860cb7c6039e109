"""`start`, `stop`, `rm`, `ls` and `status`, and recovery from crashes."""

import contextlib
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import Sandbox, processes, read_until, wait_until


def states(hutch):
    return {entry["name"]: entry["state"] for entry in hutch.json("ls")}


def assert_nothing_is_left(hutch):
    wait_until(lambda: not hutch.processes(), "every process to end")
    assert hutch.json("ls") == []
    assert list(hutch.home.glob("sandboxes/*")) == []


def power_off(hutch):
    """Ends every process at once, so that none can react to the end of another."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in hutch.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)
    wait_until(lambda: not hutch.processes(), "every process to end")


def kill_keeper(sandbox):
    keeper = sandbox.status()["keeper_pid"]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not processes.alive(keeper), "the keeper to die")
    return keeper


def test_start_status_and_ls_describe_the_same_sandbox(hutch):
    started = hutch.json("start", "box")
    expected = {
        "name": "box",
        "state": "running",
        "template": "host",
        "placement": "local",
        "control": "agent",
        "services": {},
        "artifacts_dir": str(hutch.home / "artifacts/box"),
    }
    assert {key: started[key] for key in expected} == expected
    assert started["isolation"]["ids"] == "single"
    (listed,) = hutch.json("ls")
    for status in hutch.json("status", "box"), listed:
        status.pop("usage", None)
        assert status == started


def test_start_without_a_name_makes_one_up(hutch):
    names = {hutch.json("start")["name"] for _ in range(2)}
    assert len(names) == 2
    assert states(hutch) == dict.fromkeys(names, "running")


def test_sandboxes_have_their_own_files(hutch):
    first, second = hutch.start("first"), hutch.start("second")
    files = "/workspace/mine /home/agent/mine /tmp/mine /dev/shm/mine"
    first.sh(f"touch {files}")
    assert second.sh(f"ls {files} 2>/dev/null; true") == ""


def test_repeating_start_changes_nothing(hutch):
    first = hutch.json("start", "box", "-e", "A=1")
    Sandbox(hutch, "box").sh("sleep 300 &")
    sleepers = wait_until(lambda: hutch.processes("sleep"), "the job to start")
    assert hutch.json("start", "box", "-e", "A=1") == first
    assert hutch.json("start", "box") == first
    assert processes.alive(sleepers[0].pid)


def test_simultaneous_starts_make_one_sandbox(hutch):
    starts = [hutch.popen("start", "box", "--json") for _ in range(8)]
    outputs = {process.communicate(timeout=30) for process in starts}
    assert [process.returncode for process in starts] == [0] * 8, outputs
    assert len(outputs) == 1
    assert len(hutch.processes("hutch-keeper")) == 1


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_conflicting_options_name_the_difference(hutch, stopped):
    sandbox = hutch.start("box", "-e", "A=1")
    if stopped:
        hutch.run("stop", "box")
    for options, word in [
        (["--net", "none"], "net"),
        (["--nested"], "nested"),
        (["--mount", "/usr/share:/data"], "mount"),
        (["-e", "A=2"], "env"),
    ]:
        error = hutch.error("start", "box", *options)
        assert error["code"] == "already_exists"
        assert word in error["message"]
    hutch.run("start", "box")
    assert sandbox.sh("echo $A") == "1\n"


def test_stop_ends_processes_and_keeps_files_and_options(hutch):
    sandbox = hutch.start("box", "-e", "A=kept")
    sandbox.sh("echo work >file; echo home >~/file; trap '' TERM; setsid sleep 300 &")
    hutch.run("stop", "box")
    assert hutch.processes("sleep") == []
    assert sandbox.status()["state"] == "stopped"
    wait_until(lambda: not hutch.processes(), "every process to end")
    hutch.run("stop", "box")
    assert "hutch start box" in sandbox.exec("true", status=125).stderr
    hutch.run("start", "box")
    assert sandbox.sh("cat file ~/file; echo $A") == "work\nhome\nkept\n"


def test_stop_ends_a_command_in_progress(hutch, sandbox):
    process = sandbox.popen("sh", "-c", "echo up; sleep 300")
    read_until(process.stdout, b"up\n")
    hutch.run("stop", sandbox.name)
    assert process.wait(15) != 0


def test_rm_deletes_files_but_not_artifacts_or_mounted_folders(hutch, tmp_path):
    sandbox = hutch.start("box", "--mount", f"{tmp_path}:/data:rw")
    sandbox.sh('touch file /data/kept; ln -s "$1" link; sleep 300 &', tmp_path)
    artifact = hutch.home / "artifacts/box/video"
    artifact.parent.mkdir(parents=True, exist_ok=True)
    artifact.touch()
    hutch.run("rm", "box")
    assert_nothing_is_left(hutch)
    assert (tmp_path / "kept").exists()
    assert artifact.exists()
    assert hutch.start("box").sh("ls -A") == ""


def test_rm_clears_locked_folders_and_a_very_deep_tree(hutch, sandbox):
    sandbox.sh("mkdir -p a/b/c; touch a/b/c/file; chmod 0 a/b/c/file a/b/c a/b a")
    dig = "import os\nfor _ in range(5000): os.mkdir('deep'); os.chdir('deep')"
    sandbox.exec("python3", "-c", dig)
    sandbox.sh("chmod 0 /workspace /home/agent")
    hutch.run("rm", sandbox.name)
    assert_nothing_is_left(hutch)


@pytest.mark.root
def test_rm_clears_files_of_other_ids(hutch, sandbox):
    assert sandbox.status()["isolation"]["ids"] == "range"
    script = "mkdir -m 700 theirs; touch theirs/file; chown -R 33:42 theirs; stat -c %u:%g theirs"
    assert sandbox.sh(script, flags=["--user", "root"]) == "33:42\n"
    hutch.run("rm", sandbox.name)
    assert_nothing_is_left(hutch)


@pytest.mark.parametrize("verb", ["start", "rm"])
def test_a_name_is_usable_after_a_kill_at_a_random_moment(hutch, verb):
    began = time.monotonic()
    hutch.start("box")
    span = time.monotonic() - began
    hutch.run("rm", "box")
    moments = random.Random(1)
    for _ in range(20):
        if verb == "rm":
            hutch.start("box").sh("touch $(seq 200)")
        victim = hutch.popen(verb, "box")
        time.sleep(moments.uniform(0, span))
        victim.kill()
        victim.wait()
        removal = hutch.run("rm", "box", "--force", "--json", status=None)
        assert removal.returncode == 0 or removal.json()["error"]["code"] == "not_found"
        assert hutch.start("box").sh("ls -A") == ""
        hutch.run("rm", "box")
    assert_nothing_is_left(hutch)


def test_a_failed_start_leaves_nothing(hutch, tmp_path):
    assert "absent" in hutch.run("start", "box", "--mount", tmp_path / "absent", status=1).stderr
    assert_nothing_is_left(hutch)
    assert hutch.start("box").sh("echo fine") == "fine\n"


def test_a_hung_keeper_holds_up_only_its_own_sandbox(hutch):
    healthy, hung = hutch.start("healthy"), hutch.start("hung")
    hung.sh("sleep 300 &")
    os.kill(hung.status()["keeper_pid"], signal.SIGSTOP)
    assert states(hutch) == {"healthy": "running", "hung": "unreachable"}
    assert healthy.sh("echo fine") == "fine\n"
    hutch.run("rm", "hung", "--force")
    assert states(hutch) == {"healthy": "running"}
    hutch.run("rm", "healthy")
    assert_nothing_is_left(hutch)


def test_a_killed_keeper_comes_back_and_what_runs_inside_is_untouched(hutch):
    sandbox = hutch.start("box", "-e", "A=kept")
    sandbox.sh("mkfifo gate; (read _ <gate; seq 100000 && touch survived) & sleep 300 &")
    sandbox.sh("mkfifo door; read _ <door; echo still-logging", flags=["--detach"])
    (sleeper,) = wait_until(lambda: hutch.processes("sleep"), "the job to start")
    for _ in range(3):
        old_keeper = kill_keeper(sandbox)
        assert sandbox.sh("echo $A") == "kept\n"
        assert sandbox.status()["keeper_pid"] != old_keeper
    assert processes.alive(sleeper.pid)
    sandbox.sh("echo >gate; echo >door")
    wait_until(lambda: "survived" in sandbox.sh("ls"), "the job to finish printing")
    wait_until(lambda: "still-logging" in hutch.run("logs", "box").stdout, "the log line")
    hutch.run("rm", "box")
    assert_nothing_is_left(hutch)


def test_a_command_cut_off_by_a_killed_keeper_is_not_reported_as_a_success(sandbox):
    process = sandbox.popen("sh", "-c", "echo up; sleep 300")
    read_until(process.stdout, b"up\n")
    kill_keeper(sandbox)
    assert process.wait(15) == 125


def test_a_sandbox_whose_guest_was_killed_starts_again(hutch, sandbox):
    sandbox.sh("echo kept >file")
    os.kill(hutch.processes("hutch-guest")[0].pid, signal.SIGKILL)
    wait_until(lambda: sandbox.status()["state"] == "stopped", "the sandbox to count as stopped")
    hutch.run("start", sandbox.name)
    assert sandbox.sh("cat file") == "kept\n"


def test_the_workload_cannot_stop_the_sandbox_with_signals(sandbox):
    sandbox.sh("kill -TERM 1; kill -KILL 1; kill -KILL -1; true", status=None)
    assert sandbox.sh("echo fine") == "fine\n"


def test_after_a_reboot_sandboxes_are_stopped_and_start_with_their_files(hutch, tmp_path):
    runtime = tmp_path / "runtime"
    runtime.mkdir(mode=0o700)
    hutch.env["XDG_RUNTIME_DIR"] = runtime
    sandbox = hutch.start("box")
    sandbox.sh("echo kept >file")
    power_off(hutch)
    shutil.rmtree(runtime)
    del hutch.env["XDG_RUNTIME_DIR"]
    assert states(hutch) == {"box": "stopped"}
    hutch.run("start", "box")
    assert sandbox.sh("cat file") == "kept\n"


def test_a_sandbox_outlives_the_session_that_started_it(hutch):
    starter = hutch.popen("start", "box", start_new_session=True)
    starter.communicate(timeout=30)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(starter.pid, signal.SIGKILL)
    assert Sandbox(hutch, "box").sh("echo fine") == "fine\n"


def test_a_sandbox_keeps_none_of_its_starters_descriptors(hutch):
    read_end, write_end = os.pipe2(os.O_NONBLOCK)
    with open(read_end, "rb", buffering=0) as reader:
        hutch.start("box", pass_fds=[write_end])
        os.close(write_end)
        assert reader.read() == b""


def test_damaged_state_spares_other_sandboxes_and_can_be_removed(hutch):
    damaged = hutch.start("damaged")
    hutch.start("healthy")
    hutch.run("stop", "damaged")
    (damaged.folder / "sandbox.json").write_text('{"version": ')
    assert states(hutch)["healthy"] == "running"
    assert "sandbox.json" in hutch.run("start", "damaged", status=1).stderr
    hutch.run("rm", "damaged", "--force")
    assert not damaged.folder.exists()


def test_ttl_stops_a_sandbox_and_keeps_its_files(hutch):
    sandbox = hutch.start("box", "--ttl", "2s")
    sandbox.sh("echo kept >file; sleep 300 &")
    wait_until(lambda: not hutch.processes(), "the time to run out")
    assert sandbox.status()["state"] == "stopped"
    hutch.run("start", "box")
    assert sandbox.sh("cat file") == "kept\n"


def test_ttl_holds_across_a_killed_keeper(hutch):
    sandbox = hutch.start("box", "--ttl", "2s")
    kill_keeper(sandbox)
    wait_until(lambda: not hutch.processes(), "the time to run out")
    assert sandbox.status()["state"] == "stopped"


def slow_to_stop(hutch, *options):
    sandbox = hutch.start("box", *options)
    sandbox.sh("(trap 'touch asked' TERM; touch ready; while :; do sleep 1 & wait; done) &")
    wait_until((sandbox.folder / "local/workspace/ready").exists, "the trap")
    return sandbox, (sandbox.folder / "local/workspace/asked").exists


def test_start_waits_for_a_stop_that_is_under_way(hutch):
    sandbox, asked = slow_to_stop(hutch)
    os.kill(sandbox.status()["keeper_pid"], signal.SIGTERM)
    wait_until(asked, "the stop to begin")
    assert hutch.json("start", "box")["state"] == "running"
    assert sandbox.sh("pgrep -c sleep || true") == "0\n"


def test_the_hangup_that_ends_a_login_session_stops_the_sandbox(hutch):
    sandbox = hutch.start("box")
    for process in [*hutch.processes("hutch-monitor"), *hutch.processes("hutch-keeper")]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGHUP)
    wait_until(lambda: not hutch.processes("hutch-guest"), "the end of the guest")
    wait_until(lambda: sandbox.status()["state"] == "stopped", "the stop")


def test_a_stop_is_finished_by_the_next_keeper(hutch):
    sandbox, asked = slow_to_stop(hutch)
    keeper = sandbox.status()["keeper_pid"]
    stop = hutch.popen("stop", "box")
    wait_until(asked, "the stop to begin")
    os.kill(keeper, signal.SIGKILL)
    assert stop.wait(20) == 0
    assert sandbox.status()["state"] == "stopped"


def test_ttl_removes_a_throwaway_sandbox(hutch):
    result = hutch.run("run", "--ttl", "1s", "--", "sleep", "300", status=None)
    assert result.returncode != 0
    assert_nothing_is_left(hutch)


def test_state_is_private_to_its_user(hutch, sandbox):
    assert any(folder.stat().st_mode & 0o077 == 0 for folder in (hutch.home, sandbox.folder))


def test_state_under_a_long_path_with_odd_characters(hutch):
    hutch.home = hutch.home / ("long " * 30) / "日本語,a:b"
    hutch.env["HUTCH_HOME"] = hutch.home
    assert hutch.start("n" * 63).sh("echo fine") == "fine\n"


def test_state_defaults_to_the_home_folder(hutch, tmp_path):
    env = {"HUTCH_HOME": None, "HOME": tmp_path}
    hutch.run("start", "box", env=env)
    assert len(list(tmp_path.glob(".local/*/hutch/sandboxes/box/sandbox.json"))) == 1
    hutch.run("rm", "box", env=env)


def test_an_install_can_be_moved_and_linked_to(hutch, tmp_path):
    prefix = tmp_path / "moved here"
    shutil.copytree(hutch.program.parent.parent, prefix, symlinks=True)
    hutch.program = tmp_path / "hutch"
    hutch.program.symlink_to(prefix / "bin/hutch")
    sandbox = hutch.start("box")
    assert sandbox.sh("echo fine") == "fine\n"
    keeper = Path(f"/proc/{sandbox.status()['keeper_pid']}/cmdline").read_text()
    assert keeper.startswith(f"{prefix}/")


def test_the_keeper_dumps_no_core_whatever_its_caller_allows(hutch):
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    hutch.env["ASAN_OPTIONS"] += ":disable_coredump=0"  # Or ASan would set a limit of its own.
    box = hutch.start(
        "box", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most))
    )
    limits = resource.prlimit(box.status()["keeper_pid"], resource.RLIMIT_CORE)
    assert limits == (1 if most else 0, most)
