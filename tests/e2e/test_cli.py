"""The command line itself: help, usage errors, exit statuses and --json."""

import re

import pytest

VERBS = ["run", "start", "exec", "shell", "cp", "ls", "status", "logs", "stop", "rm", "doctor"]


def test_version(hutch):
    assert re.fullmatch(r"hutch \d+\.\d+\.\d+\S*\n", hutch.run("--version").stdout)


def test_help_lists_every_command_and_each_has_its_own(hutch):
    overview = hutch.run("--help").stdout
    for verb in VERBS:
        assert re.search(rf"^\s+{verb}\b", overview, re.MULTILINE)
        assert f"hutch {verb}" in hutch.run(verb, "--help").stdout
    assert not hutch.home.exists()


def test_help_names_the_options(hutch):
    text = hutch.run("exec", "--help").stdout
    assert all(flag in text for flag in ["--timeout", "--detach", "--user", "-e", "-w", "-t"])


def test_no_command_shows_the_way(hutch):
    result = hutch.run(status=2)
    assert "start" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        (["frobnicate"], "frobnicate"),
        (["browser", "frobnicate"], "frobnicate"),
        (["start", "box", "--frobnicate"], "--frobnicate"),
        (["start", "box", "-Z"], "-Z"),
        (["start", "box", "surplus"], "surplus"),
        (["start", "box", "--ttl"], "--ttl"),
        (["start", "box", "--ttl", "soon"], "soon"),
        (["start", "box", "--ttl", "-5s"], "-5s"),
        (["start", "box", "--ttl", "9" * 30 + "h"], "ttl"),
        (["start", "box", "--net", "wide-open"], "wide-open"),
        (["start", "box", "-e", "=value"], "-e"),
        (["status"], "NAME"),
        (["exec", "box"], "CMD"),
        (["exec", "box", "--timeout", "1x", "--", "true"], "1x"),
        (["run"], "CMD"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_usage_error_names_the_culprit_and_the_way_out(hutch, arguments, culprit):
    result = hutch.run(*arguments, status=2)
    assert culprit in result.stderr
    assert "hint: " in result.stderr
    assert result.stdout == ""
    assert hutch.json("ls") == []


def test_a_number_out_of_range_is_refused_with_the_range(hutch):
    assert "1 to 65535" in hutch.run("start", "box", "--host-port", "70000", status=2).stderr


@pytest.mark.parametrize("arguments", [["frobnicate"], ["start", "--frobnicate"], ["status"]])
def test_a_usage_error_as_json(hutch, arguments):
    error = hutch.error(*arguments, status=2)
    assert error.keys() == {"code", "message", "hint"}
    assert error["code"] == "invalid_argument"


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../escape", "a/b", "Upper", "a b", ".dot", "_a", "a:b", "é", "n" * 64]
)
def test_a_bad_name_is_refused_with_the_rule(hutch, name):
    for verb in ("start", "rm"):
        error = hutch.error(verb, name, status=2)
        assert error["code"] == "invalid_argument"
        assert "lower-case" in error["message"] + error["hint"]
    assert not list(hutch.home.parent.rglob("sandbox.json"))


@pytest.mark.parametrize("name", ["7", "a.b_c-d", "n" * 63])
def test_a_good_name_is_accepted(hutch, name):
    assert hutch.start(name).status()["name"] == name


def test_bad_bytes_in_a_message_reach_neither_the_terminal_nor_the_json(hutch):
    name = b"\x1b[31m\xff"
    assert b"\x1b" not in hutch.run("start", name, status=2).stderr_bytes
    assert hutch.error("start", name, status=2)["code"] == "invalid_argument"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["status", "ghost"], 1),
        (["stop", "ghost"], 1),
        (["rm", "ghost"], 1),
        (["logs", "ghost"], 1),
        (["cp", "ghost:file", "/tmp/file"], 1),
        (["exec", "ghost", "--", "true"], 125),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_an_unknown_sandbox(hutch, arguments, status):
    error = hutch.error(*arguments, status=status)
    assert error["code"] == "not_found"
    assert "ghost" in error["message"]
    result = hutch.run(*arguments, status=status)
    assert result.stdout == ""
    assert error["message"] in result.stderr
    assert f"hint: {error['hint']}" in result.stderr


def test_run_exits_125_when_hutch_itself_fails(hutch, tmp_path):
    result = hutch.run("run", "--mount", tmp_path / "absent", "--", "true", status=125)
    assert "absent" in result.stderr


@pytest.mark.parametrize("limit", [["--memory", "2G"], ["--cpus", "1"], ["--pids", "100"]])
def test_a_limit_that_cannot_be_enforced_is_refused(hutch, limit):
    assert limit[0].lstrip("-") in hutch.error("start", "box", *limit)["message"]
    assert hutch.json("ls") == []


def test_options_stand_before_or_after_the_name(hutch):
    hutch.run("start", "-e", "A=1", "box", "--ttl=5m", "-e", "B=2")
    result = hutch.run("exec", "-e", "C=3", "box", "-e", "D=4", "--", "sh", "-c", "echo $A$B$C$D")
    assert result.stdout == "1234\n"


def test_every_success_prints_one_json_value(hutch, sandbox):
    for arguments in (["cp", "/etc/passwd", "box:file"], ["logs", "box"], ["stop", "box"]):
        assert "error" not in hutch.json(*arguments)
    assert "error" not in hutch.json("rm", "box")


def test_output_for_people_is_plain_in_a_pipe(hutch, sandbox):
    for arguments in (["ls"], ["status", "box"], ["start", "box"]):
        result = hutch.run(*arguments)
        assert re.search(r"box.*running", result.stdout, re.DOTALL)
        assert "\x1b" not in result.stdout + result.stderr


def test_a_result_that_cannot_be_written_is_a_failure(hutch):
    with open("/dev/full", "wb") as full:
        assert "No space left" in hutch.run("ls", "--json", stdout=full, status=1).stderr


def test_a_state_folder_that_cannot_be_made_is_named(hutch):
    result = hutch.run("start", "box", env={"HUTCH_HOME": "/usr/no-hutch-here"}, status=1)
    assert "/usr/no-hutch-here" in result.stderr
