"""`exec`, `run`, `shell` and `logs`: streams, statuses, signals and terminals."""

import os
import random
import select
import signal
import subprocess

import pytest

from harness import Terminal, processes, read_until, wait_until

MIB = 1024 * 1024


@pytest.fixture(params=["exec", "run"])
def verb(request, hutch):
    """The words before the options, for what `exec` and `run` must do alike."""
    return ["run"] if request.param == "run" else ["exec", hutch.start("box").name]


def test_output_streams_stay_apart_and_the_status_is_passed_on(hutch, verb):
    result = hutch.run(*verb, "--", "sh", "-c", "echo out; echo err >&2; exit 7", status=7)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")


def test_death_by_signal_is_128_plus_its_number(hutch, verb):
    hutch.run(*verb, "--", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)


def test_a_missing_program_is_127(hutch, verb):
    result = hutch.run(*verb, "--", "no-such-program", status=127)
    assert "no-such-program" in result.stderr
    assert result.stdout == ""


def test_a_file_that_cannot_be_run_is_126(hutch, verb):
    assert "/etc/passwd" in hutch.run(*verb, "--", "/etc/passwd", status=126).stderr


def test_arguments_arrive_as_given(hutch, verb):
    arguments = ["", "two words", "$HOME", "*", "'\"", "a\nb", "--json", "--", "日本語"]
    result = hutch.run(*verb, "--", "printf", r"%s\0", *arguments)
    assert result.stdout.split("\0")[:-1] == arguments


def test_an_argument_that_is_not_utf8_arrives_as_given(sandbox):
    assert sandbox.exec("printf", "%s", b"caf\xe9").stdout_bytes == b"caf\xe9"


def test_many_arguments(sandbox):
    assert sandbox.sh("echo $#", *(f"file-{number}" for number in range(20000))) == "20000\n"


def test_commands_run_as_agent_in_the_workspace(hutch, verb):
    result = hutch.run(*verb, "--", "sh", "-c", "id -u; id -un; pwd; echo $HOME")
    assert result.stdout.split() == ["1000", "agent", "/workspace", "/home/agent"]


def test_commands_start_with_default_signals_and_three_descriptors(sandbox):
    masks = sandbox.exec("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").stdout.split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]
    assert sandbox.sh("ls /proc/$$/fd; true").split() == ["0", "1", "2"]


def test_working_directory(sandbox):
    sandbox.exec("mkdir", "sub")
    assert sandbox.exec("pwd", flags=["-w", "/tmp"]).stdout == "/tmp\n"
    assert sandbox.exec("pwd", flags=["-w", "sub"]).stdout == "/workspace/sub\n"


def test_a_missing_working_directory_is_named_and_nothing_runs(sandbox):
    result = sandbox.exec("echo", "ran", flags=["-w", "/nowhere"], status=125)
    assert "/nowhere" in result.stderr
    assert result.stdout == ""


def test_variables_of_a_command_override_the_sandbox_for_that_command(hutch):
    sandbox = hutch.start("box", "-e", "A=sandbox", "-e", "B=x=y z")
    script = 'echo "$A|$B|${C-unset}"'
    assert sandbox.sh(script, flags=["-e", "A=command", "-e", "C="]) == "command|x=y z|\n"
    assert sandbox.sh(script) == "sandbox|x=y z|unset\n"


def test_user_root(sandbox):
    assert sandbox.sh("id -u", flags=["--user", "root"]) == "0\n"


def test_an_unknown_user_is_named(sandbox):
    assert "mallory" in sandbox.exec("true", flags=["--user", "mallory"], status=125).stderr


def test_a_background_job_neither_delays_the_command_nor_dies_when_it_prints(sandbox):
    job = "read _ <gate; seq 100000 && seq 100000 >&2 && touch survived"
    assert sandbox.sh(f"mkfifo gate; ({job}) & sleep 300 & echo hi") == "hi\n"
    sandbox.sh("echo >gate")
    wait_until(lambda: "survived" in sandbox.sh("ls"), "the job to finish printing")
    assert sandbox.hutch.processes("sleep")


def test_run_ends_background_jobs_and_leaves_no_sandbox(hutch):
    assert hutch.run("run", "--", "sh", "-c", "sleep 300 & echo hi").stdout == "hi\n"
    wait_until(lambda: not hutch.processes(), "every process to end")
    assert hutch.json("ls") == []
    assert not list(hutch.home.glob("sandboxes/*"))


def test_killing_run_removes_its_sandbox(hutch):
    process = hutch.popen("run", "--", "sh", "-c", "echo up; sleep 300")
    read_until(process.stdout, b"up\n")
    process.kill()
    wait_until(lambda: not hutch.processes(), "every process to end")
    assert hutch.json("ls") == []


def test_a_timeout_ends_the_whole_tree_and_nothing_else(hutch, sandbox):
    sandbox.sh("tail -f /dev/null &")
    script = "trap '' TERM; setsid sleep 300 & (setsid sleep 300 &); echo partial; sleep 300"
    assert sandbox.sh(script, flags=["--timeout", "1s"], status=124) == "partial\n"
    assert hutch.processes("sleep") == []
    assert hutch.processes("tail")


def test_a_timeout_that_is_not_reached_changes_nothing(sandbox):
    assert sandbox.sh("echo done; exit 3", flags=["--timeout", "5m"], status=3) == "done\n"


def test_cat_ends_without_input(hutch, verb):
    assert hutch.run(*verb, "--", "cat").stdout == ""
    assert hutch.run(*verb, "--", "cat", input=b"").stdout == ""


def test_closed_standard_input_reads_as_empty(sandbox):
    assert sandbox.sh("cat; echo end", preexec_fn=lambda: os.close(0)) == "end\n"


def test_100_mib_come_back_the_same(sandbox):
    data = random.Random(1).randbytes(100 * MIB)
    result = sandbox.exec("sh", "-c", "echo before >&2; cat; echo after >&2", input=data)
    is_same = result.stdout_bytes == data
    assert is_same
    assert result.stderr == "before\nafter\n"


def test_regular_files_as_input_and_output(sandbox, tmp_path):
    data = random.Random(2).randbytes(3 * MIB)
    (tmp_path / "in").write_bytes(data)
    with (tmp_path / "in").open("rb") as source, (tmp_path / "out").open("wb") as target:
        sandbox.exec("cat", stdin=source, stdout=target)
    is_same = (tmp_path / "out").read_bytes() == data
    assert is_same


def test_input_that_the_command_never_reads_does_not_delay_it(sandbox):
    assert sandbox.exec("head", "-c", "3", input=b"x" * (20 * MIB)).stdout == "xxx"


def test_input_and_output_flow_while_the_command_runs(sandbox):
    process = sandbox.popen("cat", stdin=subprocess.PIPE)
    for piece in (b"\xf0\x9f", b"\x90\x87", b"\xff\x00\r\n"):
        process.stdin.write(piece)
        assert read_until(process.stdout, piece) == piece
    process.stdin.close()
    assert process.wait(15) == 0


def test_the_callers_pipes_are_left_blocking(sandbox):
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as reader, open(write_end, "wb") as writer:
        sandbox.exec("true", stdin=reader, stdout=writer)
        assert os.get_blocking(read_end)
        assert os.get_blocking(write_end)


def test_json_results_stay_valid(hutch, sandbox):
    # One byte first, so that every power-of-two chunk ends inside a four-byte character.
    text = "x" + "🐇" * 40000
    script = r"cat; printf 'a\377b' >&2; exit 3"
    result = hutch.json("exec", sandbox.name, "--", "sh", "-c", script, input=text, status=3)
    assert result["stdout"] == text
    assert result["stderr"] == "a\ufffdb"
    assert result["exit_code"] == 3


def test_a_reader_that_stops_holds_up_only_its_own_command(hutch, sandbox):
    size = 256 * MIB
    stalled = sandbox.popen("head", "-c", size, "/dev/zero")
    assert select.select([stalled.stdout], [], [], 15)[0]
    for _ in range(5):
        assert len(sandbox.exec("head", "-c", 4 * MIB, "/dev/zero").stdout_bytes) == 4 * MIB
    assert hutch.processes("head")
    assert sum(map(len, iter(lambda: stalled.stdout.read(MIB), b""))) == size
    assert stalled.wait(15) == 0
    assert hutch.peak_memory() < 64 * MIB


def test_a_reader_that_leaves_ends_the_command(hutch, sandbox):
    process = sandbox.popen("yes")
    read_until(process.stdout, b"y\n")
    process.stdout.close()
    assert process.wait(15) in (-signal.SIGPIPE, 128 + signal.SIGPIPE)
    wait_until(lambda: not hutch.processes("yes"), "the command to end")


def test_output_that_cannot_be_written_is_a_failure(sandbox):
    with open("/dev/full", "wb") as full:
        assert "No space left" in sandbox.exec("echo", "lost", stdout=full, status=125).stderr


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_signals_reach_the_command(hutch, verb, name):
    script = f"trap 'echo caught; exit 9' {name}; echo up; sleep 300 & wait"
    process = hutch.popen(*verb, "--", "sh", "-c", script)
    read_until(process.stdout, b"up\n")
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.communicate(timeout=15)[0] == b"caught\n"
    assert process.returncode == 9


def test_a_killed_client_takes_its_command_with_it(hutch, sandbox):
    process = sandbox.popen("sleep", "300")
    wait_until(lambda: hutch.processes("sleep"), "the command to start")
    process.kill()
    wait_until(lambda: not hutch.processes("sleep"), "the command to end")


def test_orphans_are_reaped_and_concurrent_commands_keep_their_statuses(hutch, sandbox):
    script = "for i in $(seq 100); do (exit 99 &); done; echo $0; exit $0"
    running = {status: sandbox.popen("sh", "-c", script, status) for status in range(10)}
    for status, process in running.items():
        assert process.communicate(timeout=60)[0] == f"{status}\n".encode()
        assert process.returncode == status
    wait_until(lambda: "Z" not in sandbox.sh("ps -e -o state="), "zombies to be reaped")


def test_there_is_no_terminal_unless_asked_for(hutch, sandbox):
    script = "test -t 0 || test -t 1 || (: </dev/tty) 2>/dev/null; echo status $?."
    with Terminal(hutch, "exec", sandbox.name, "--", "sh", "-c", script) as terminal:
        assert "status 0." not in terminal.expect(".")
        assert terminal.wait() == 0


def test_a_terminal_carries_size_resize_and_interrupt(hutch, sandbox):
    script = (
        "trap 'stty size' WINCH; trap 'echo interrupted; exit 5' INT; "
        "sleep 300 & stty size; while :; do wait; done"
    )
    command = ["exec", sandbox.name, "-t", "--", "sh", "-c", script]
    with Terminal(hutch, *command, rows=40, columns=120) as terminal:
        assert terminal.expect("\n").strip() == "40 120"
        terminal.resize(50, 132)
        terminal.expect("50 132")
        terminal.type("\x03")
        terminal.expect("interrupted")
        assert terminal.wait() == 5
        assert terminal.modes() == terminal.first_modes


def test_the_terminal_is_restored_after_a_signal(hutch, sandbox):
    with Terminal(hutch, "exec", sandbox.name, "-t", "--", "sleep", "300") as terminal:
        wait_until(lambda: hutch.processes("sleep"), "the command to start")
        wait_until(lambda: terminal.modes() != terminal.first_modes, "raw mode")
        terminal.process.terminate()
        assert terminal.wait() == 128 + signal.SIGTERM
        assert terminal.modes() == terminal.first_modes


def test_a_terminal_delivers_its_last_output_when_the_caller_has_none(sandbox):
    output = sandbox.sh("test -t 0 && test -t 1 && seq 50000", flags=["-t"])
    assert output.split() == [str(number) for number in range(1, 50001)]


def test_shell_is_interactive_and_has_job_control(hutch, sandbox):
    with Terminal(hutch, "shell", sandbox.name) as terminal:
        terminal.type('echo "$(id -un) in $PWD"; sleep 300\n')
        terminal.expect("agent in /workspace")
        wait_until(lambda: hutch.processes("sleep"), "the job to start")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("kill -KILL %1; wait; exit 4; exit 4\n")
        assert terminal.wait() == 4
        assert terminal.modes() == terminal.first_modes


def test_shell_runs_a_script_from_a_pipe(hutch, sandbox):
    result = hutch.run("shell", sandbox.name, input="echo $((6 * 7))\nexit 3\n", status=3)
    assert "42" in result.stdout


def test_a_detached_command_lives_on_and_its_output_is_logged(hutch, sandbox):
    sandbox.sh("echo to-out; echo to-err >&2; exec sleep 300", flags=["--detach"])
    (sleeper,) = wait_until(lambda: hutch.processes("sleep"), "the command to run")
    wait_until(
        lambda: {"to-out", "to-err"} <= set(hutch.run("logs", sandbox.name).stdout.split()),
        "both streams in the log",
    )
    assert processes.alive(sleeper.pid)


def test_detaching_a_missing_program_fails(sandbox):
    result = sandbox.exec("no-such-program", flags=["--detach"], status=127)
    assert "no-such-program" in result.stderr


def test_a_timeout_applies_to_a_detached_command(hutch, sandbox):
    sandbox.sh("touch started; exec sleep 300", flags=["--detach", "--timeout", "1s"])
    wait_until(lambda: "started" in sandbox.sh("ls"), "the command to start")
    wait_until(lambda: not hutch.processes("sleep"), "the command to be ended")


def test_logs_follow_until_the_sandbox_stops(hutch, sandbox):
    sandbox.sh("mkfifo gate; echo first; read _ <gate; echo second", flags=["--detach"])
    follower = hutch.popen("logs", sandbox.name, "-f")
    read_until(follower.stdout, b"first\n")
    sandbox.sh("echo >gate")
    assert b"first" not in read_until(follower.stdout, b"second\n")
    hutch.run("stop", sandbox.name)
    wait_until(lambda: follower.poll() is not None, "the follower to end")


def test_output_lost_with_the_keeper_is_not_a_success(sandbox):
    # Sizes grow until the command's status arrives while the end of its output is in the keeper.
    for size in range(300_000, 2 * MIB, 100_000):
        process = sandbox.popen("sh", "-c", f"head -c {size} /dev/zero; touch {size}")
        wait_until(lambda name=str(size): name in sandbox.sh("ls").split(), "the command to end")
        os.kill(sandbox.status()["keeper_pid"], signal.SIGKILL)
        output, _ = process.communicate(timeout=15)
        if len(output) < size:
            assert process.returncode == 125
            return
    pytest.fail("no output was left in the keeper")


def test_a_detached_command_keeps_its_timeout_and_its_log_marks_a_gap(hutch, sandbox):
    flags = ["--detach", "--timeout", "2s"]
    sandbox.exec("sh", "-c", "seq 100000; exec sleep 300", flags=flags)
    log = wait_until(
        lambda: (text := hutch.run("logs", "box", "exec").stdout).endswith("\n100000\n") and text,
        "the output",
    )
    mark, first = log.splitlines()[:2]
    assert mark == f"[{sum(len(f'{n} ') for n in range(1, int(first)))} bytes skipped]"
    wait_until(lambda: not hutch.processes("sleep"), "the timeout")


def test_a_mismatch_of_options_names_a_way_that_keeps_the_files(hutch, sandbox):
    sandbox.sh("echo work > note")
    assert "hutch net deny box" in hutch.error("start", "box", "--deny", "a.test")["hint"]
    hint = hutch.error("start", "box", "-e", "A=b")["hint"]
    assert "hutch snapshot box TEMPLATE" in hint and " rm " not in hint
    hutch.run("snapshot", "box", "saved")
    assert (
        hutch.start("new", "--template", "saved", "-e", "A=b").sh("echo $A $(cat note)")
        == "b work\n"
    )
