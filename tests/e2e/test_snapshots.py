"""`snapshot` and `fork`: what a copy holds, what it leaves out, and what becomes of the source."""

import os
import signal
import tarfile

import pytest

from harness import Sandbox, processes, wait_until
from harness.images import entry, import_tiny, with_one_id

MAKE_ODD_FILES = r"""
set -e
mkdir -p tree/empty tree/shut; cd tree
echo home >~/note; echo 1 >one; ln one two; echo hidden >shut/file
echo '#!/bin/sh' >script; chmod 751 script; touch -d '2001-02-03 04:05:06' script empty
echo odd >"$(printf -- '-a\nb \377\346\227\245')"
ln -s /etc/shadow outside; ln -s ../../../.. up; mkfifo pipe
echo start >sparse; echo middle | dd of=sparse bs=1M seek=500 2>/dev/null
truncate -s 1G sparse hole
chmod 0 shut/file shut
"""
DESCRIBE_ODD_FILES = r"""
set -e; cd tree
stat -c '%A %u:%g %h %Y %N' -- * | od -c; stat -c %s sparse hole; cat ~/note one ./-a*
head -c 6 sparse; dd if=sparse bs=1M skip=500 count=1 2>/dev/null | head -c 7
"""
IMAGE_FILES = [
    entry("opt"),
    entry("opt/gone", "x"),
    entry("opt/kept", "kept\n"),
    entry("opt/remade"),
    entry("opt/remade/old", "x"),
]


def by_fork(hutch, source, name):
    assert hutch.json("fork", source.name, name)["state"] == "running"
    return Sandbox(hutch, name)


def by_snapshot(hutch, source, name):
    hutch.run("snapshot", source.name, f"{name}-template")
    return hutch.start(name, "--template", f"{name}-template")


def as_root(sandbox, script):
    return sandbox.exec("sh", "-ec", script, flags=["--user", "root"]).stdout


def names(hutch):
    return sorted(path.name for path in (hutch.home / "sandboxes").iterdir())


both_ways = pytest.mark.parametrize("copy", [by_fork, by_snapshot])
both_callers = pytest.mark.parametrize(
    "caller", ["user", pytest.param("root", marks=pytest.mark.root)]
)


@both_ways
@both_callers
def test_a_copy_has_the_same_files_and_then_diverges(hutch, copy, caller):
    source = hutch.start("source")
    source.sh(MAKE_ODD_FILES)
    second = copy(hutch, source, "second")
    assert second.sh(DESCRIBE_ODD_FILES) == source.sh(DESCRIBE_ODD_FILES)
    assert int(second.sh("du -ck tree/sparse tree/hole | tail -1 | cut -f1")) < 1024
    assert second.sh("chmod 700 tree/shut tree/shut/file; cat tree/shut/file") == "hidden\n"

    source.sh("echo source >>tree/one")
    second.sh("echo second >>~/note; echo second >>tree/two; rm tree/script")
    assert source.sh("cat tree/two ~/note; ls tree/script") == "1\nsource\nhome\ntree/script\n"
    third = copy(hutch, second, "third")
    hutch.run("rm", "second")
    assert third.sh("cat ~/note tree/two; test ! -e tree/script") == "home\nsecond\n1\nsecond\n"


@both_ways
@pytest.mark.parametrize(
    "ids",
    [
        "one",
        pytest.param("subordinate", marks=pytest.mark.subordinate),
        pytest.param("range", marks=pytest.mark.root),
    ],
)
def test_a_copy_on_an_image_keeps_deletions_and_owners(hutch, copy, ids):
    import_tiny(hutch, extra=IMAGE_FILES, preexec_fn=with_one_id if ids == "one" else None)
    source = hutch.start("source", "--template", "tiny")
    as_root(
        source,
        "cd /opt; rm -r gone remade; mkdir remade; echo new >remade/new; chown 33:44 remade/new",
    )
    as_root(source, "chmod 4750 /opt/remade/new")
    source.sh("echo mine >mine")
    second = copy(hutch, source, "second")
    assert as_root(second, "cd /opt; find . -type f | sort") == "./kept\n./remade/new\n"
    assert second.sh("stat -c %u mine; cat mine") == "1000\nmine\n"
    if ids != "one":
        assert as_root(second, "stat -c '%u:%g %a' /opt/remade/new") == "33:44 4750\n"


@both_ways
def test_the_source_is_left_in_the_state_that_it_had(hutch, copy):
    source = hutch.start("source")
    source.sh("echo kept >file")
    for verb, state in [("start", "running"), ("pause", "paused"), ("stop", "stopped")]:
        hutch.run(verb, "source")
        assert copy(hutch, source, state).sh("cat file") == "kept\n"
        assert source.status()["state"] == state


@both_ways
def test_a_copy_is_of_one_moment(hutch, copy):
    source = hutch.start("source")
    source.sh("mkdir m; cd m; seq 300 | xargs touch")
    source.exec("nice", "sh", "-c", "while :; do echo >>a; echo >>z; done", flags=["--detach"])
    wait_until(lambda: source.sh("ls z || true"), "the writer")
    second = copy(hutch, source, "second")
    hutch.run("stop", "source")
    first, last = map(int, second.sh("stat -c %s a z").split())
    assert first - last in (0, 1)


def test_a_snapshot_holds_nothing_private_and_nothing_from_outside(hutch, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/file").write_text("of the host")
    hutch.run(
        "secret", "set", "api", "--host=api.test", "--env=TOKEN", "--sandbox=source", input="value"
    )
    source = hutch.start("source", "--mount", f"{tmp_path}/data:/workspace/data")
    source.sh(
        f"test -f ~/.pki/nssdb/cert9.db && ln -s {tmp_path}/data link && "
        "mkdir -p ~/.config/chromium && "
        "touch ~/.config/chromium/Cookies ~/.config/kept /tmp/scratch && "
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"socket\")'"
    )
    hutch.run("snapshot", "source", "saved")
    hutch.run("image", "export", "saved", tmp_path / "saved.tar")
    with tarfile.open(tmp_path / "saved.tar") as image:
        layer = max(image, key=lambda blob: blob.size)
        with tarfile.open(fileobj=image.extractfile(layer)) as files:
            held = [file.name for file in files if not file.isdir()]
    assert held == ["home/agent/.config/kept", "workspace/link"]


def test_a_fork_has_the_options_but_not_the_sources_own_secrets(hutch, tmp_path):
    (tmp_path / "file").write_text("mounted\n")
    hutch.run("secret", "set", "shared", "--host=a.test", "--env=SHARED", input="one")
    hutch.run("secret", "set", "own", "--host=b.test", "--env=OWN", "--sandbox=source", input="two")
    mount = f"--mount={tmp_path}/file:/workspace/file"
    source = hutch.start("source", "--secret=shared", "--env=COLOUR=red", "--allow=a.test", mount)
    source.sh("""python3 -c 'import os; os.setxattr(".", "user.note", b"kept")'""")
    second = by_fork(hutch, source, "second")
    assert (
        second.sh('echo "$COLOUR ${OWN-unset} ${SHARED%-*}"; cat file')
        == "red unset hutch-shared\nmounted\n"
    )
    assert (
        second.sh("""python3 -c 'import os; print(os.getxattr(".", "user.note"))'""") == "b'kept'\n"
    )
    assert second.status()["network"] == source.status()["network"]
    assert second.sh("hostname") == "second\n"
    for own in ["echo $SHARED", "cat $NODE_EXTRA_CA_CERTS"]:
        assert second.sh(own) != source.sh(own)


def test_a_fork_of_a_computer_starts_its_apps_without_the_profile(hutch, tmp_path):
    file = tmp_path / "computer.yaml"
    file.write_text("apps:\n  - browser: {engine: shell, profile_id: logins}\n")
    hutch.run("start", "source", "-f", file, "--trust")
    first = hutch.json("status", "source")["services"]["browser"]
    second = hutch.json("fork", "source", "second")["services"]["browser"]
    assert [each["in_use_by"] for each in hutch.json("profile", "ls")] == ["source"]
    assert second["status"] == "ready"
    assert second["cdp_url"] != first["cdp_url"]
    assert Sandbox(hutch, "source").call("browser_evaluate", expression="1 + 1") == {"value": 2}


@pytest.mark.parametrize("verb", ["fork", "snapshot"])
def test_a_killed_copy_leaves_nothing_and_the_source_runs(hutch, verb):
    source = hutch.start("source")
    keepers = hutch.processes("hutch-keeper")
    assert keepers
    # Until the keeper goes on, the command cannot get past asking for the pause.
    for keeper in keepers:
        os.kill(keeper.pid, signal.SIGSTOP)
    command = hutch.popen(verb, "source", "new", start_new_session=True)
    wait_until(
        lambda: any(os.getsid(each.pid) == each.pid for each in processes.descendants(command.pid))
    )
    os.killpg(command.pid, signal.SIGKILL)
    for keeper in keepers:
        os.kill(keeper.pid, signal.SIGCONT)
    wait_until(lambda: not hutch.processes("hutch-image"), "the clearing up")
    assert names(hutch) == ["source"]
    assert not list(hutch.home.glob("images/*/*"))
    assert source.status()["state"] == "running"
    assert source.sh("echo alive") == "alive\n"


@pytest.mark.parametrize("victims", [["keeper"], ["monitor", "keeper"]], ids="+".join)
def test_the_source_runs_on_if_its_keeper_dies_in_the_pause(hutch, victims):
    source = hutch.start("source")
    (guest,) = hutch.processes("hutch-guest")
    os.kill(guest.pid, signal.SIGSTOP)
    command = hutch.popen("snapshot", "source", "new")
    runtime = source.folder / "runtime.json"
    wait_until(lambda: runtime.exists() and "paused_by" in runtime.read_text(), "the request")
    for victim in victims:
        os.kill(hutch.processes(f"hutch-{victim}")[0].pid, signal.SIGKILL)
    os.kill(guest.pid, signal.SIGCONT)
    assert command.wait(60) == 1
    assert hutch.json("start", "source")["state"] == "running"
    assert source.sh("echo alive") == "alive\n"


def test_refusals_name_the_cause_and_change_nothing(hutch):
    source = hutch.start("source")
    hutch.start("taken").sh("echo mine >file")
    assert hutch.error("fork", "missing", "new")["code"] == "not_found"
    assert hutch.error("snapshot", "missing", "new")["code"] == "not_found"
    assert hutch.error("snapshot", "source", "host", status=2)["code"] == "invalid_argument"
    for name in ["taken", "source"]:
        assert hutch.error("fork", "source", name)["code"] == "already_exists"
    assert Sandbox(hutch, "taken").sh("cat file") == "mine\n"

    source.sh("touch .wh.file")
    assert "/workspace/.wh.file" in hutch.error("snapshot", "source", "new")["message"]
    source.sh("rm .wh.file; mkdir -p $(printf 'd/%.0s' $(seq 600))")
    for verb in ["fork", "snapshot"]:
        assert hutch.error(verb, "source", "new")["code"] == "too_large"
    assert names(hutch) == ["source", "taken"]
    assert hutch.json("image", "ls") == []
    assert source.status()["state"] == "running"
