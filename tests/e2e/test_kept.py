"""Nothing deletes a sandbox's files unasked: stops, leases, kept sandboxes and `prune`."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Sandbox, on_podman, on_ssh, processes, wait_until
from harness.images import import_tiny

HOUR = 3600 * 1000


def perform(hutch, op, status=0, **arguments):
    """An operation with the arguments that only programs give, as the server runs it."""
    request = hutch.home.parent / "request.json"
    request.write_text(json.dumps({"op": op, **arguments}))
    with request.open() as stdin:
        return hutch.run("--perform", stdin=stdin, status=status).json()


def leased(hutch, name="box", lease_ms=HOUR, **options):
    perform(hutch, "start", name=name, lease_ms=lease_ms, **options)
    return Sandbox(hutch, name)


def kept(hutch, name):
    box = leased(hutch, name, keep_work=True)
    box.sh("head -c 2000000 /dev/urandom >work")
    assert perform(hutch, "lease_end", name=name)["kept"]
    return box


def names(hutch):
    return [each["name"] for each in hutch.json("ls")]


def keeper_and_monitor(box):
    keeper = processes.find(box.status()["keeper_pid"])
    return keeper.pid, keeper.parent


def cut_power(hutch):
    for name in ("hutch-monitor", "hutch-keeper", "hutch-guest"):
        for process in hutch.processes(name):
            os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not hutch.processes(), "every process to end")


@pytest.mark.parametrize(
    "options",
    [["--engine", "shell"], ["--engine", "full"], ["--live"], ["--live", "--record-video"]],
    ids=" ".join,
)
def test_browser_stop_removes_a_sandbox_in_which_nothing_was_left(
    hutch, http_server, tmp_path, options
):
    site = http_server({"/": "<h1>Hello</h1>"})
    (tmp_path / "theirs").write_text("not the sandbox's")
    options = [*options, "--host-port", site.port, "--mount", f"{tmp_path}:/workspace/src"]
    hutch.run("browser", "start", "--session-id", "web", "--url", site.url, *options)
    Sandbox(hutch, "web").sh("ls; touch brief; rm brief")
    assert hutch.run("browser", "stop", "web").stdout == "removed web\n"
    assert names(hutch) == []


def test_browser_stop_keeps_what_was_left_and_says_so(hutch, tmp_path):
    (tmp_path / "copied.txt").write_text("copied")
    hutch.run("browser", "start", "--session-id", "web")
    box = Sandbox(hutch, "web")
    hutch.run("cp", tmp_path / "copied.txt", "web:")
    box.sh("echo home >~/.notes; echo memory >/tmp/draft; mkdir empty")
    said = hutch.run("browser", "stop", "web").stdout
    for left in ("kept web", "/workspace/copied.txt", "/.notes", "/tmp/draft", "/workspace/empty"):
        assert left in said
    assert box.sh("cat copied.txt ~/.notes /tmp/draft") == "copiedhome\nmemory\n"
    assert "running, kept" in hutch.run("ls").stdout

    job = box.popen("sleep", "99")
    wait_until(lambda: hutch.processes("sleep"), "the job")
    assert hutch.json("prune", "--yes")["sandboxes"] == []
    job.kill()
    wait_until(lambda: hutch.json("prune")["sandboxes"], "the job to end")
    hutch.run("start", "web")
    assert hutch.json("prune", "--yes")["sandboxes"] == []
    hutch.run("browser", "start", "--session-id", "web")
    assert "kept" not in hutch.json("browser", "stop", "web")


@pytest.mark.parametrize("claimed", [False, True])
def test_a_stop_does_not_lose_the_files_in_memory_that_a_sandbox_was_kept_for(hutch, claimed):
    hutch.run("browser", "start", "--session-id", "web")
    Sandbox(hutch, "web").sh("echo 1 >/tmp/a; echo 2 >/var/tmp/b; ln -s a /tmp/link")
    hutch.run("browser", "stop", "web")
    if claimed:
        assert "kept" not in hutch.start("web").status()
    hutch.run("stop", "web")
    assert hutch.start("web").sh("cd ~/rescued-*; cat tmp/link var/tmp/b") == "1\n2\n"


def test_browser_stop_keeps_a_sandbox_in_which_a_program_runs(hutch):
    hutch.run("browser", "start", "--session-id", "web")
    hutch.run("exec", "web", "--detach", "--", "sleep", "99")
    assert hutch.json("browser", "stop", "web")["left"] == ["the running program sleep"]
    assert hutch.processes("sleep")


def test_a_sandbox_that_was_started_by_name_outlasts_its_browser(hutch):
    hutch.run("browser", "start", "--session-id", "web")
    hutch.run("start", "web")
    assert hutch.run("browser", "stop", "web").stdout == "stopped the browser in web\n"
    assert hutch.json("prune")["sandboxes"] == []


def test_a_failed_first_start_keeps_what_another_call_has_left(hutch, listener):
    port = listener.getsockname()[1]
    options = ["--session-id", "web", "--host-port", port, "--url", f"http://localhost:{port}"]
    start = hutch.popen("browser", "start", *options)
    connection, _ = listener.accept()
    box = Sandbox(hutch, "web")
    box.sh("echo work >file")
    listener.close()
    connection.close()
    assert start.wait(60) == 1
    assert box.sh("cat file") == "work\n"


@pytest.mark.parametrize("ending", ["stop", "SIGTERM", "power cut", "ttl"])
@pytest.mark.parametrize("template", ["host", "tiny"])
def test_a_leased_sandbox_outlasts_a_stop(hutch, ending, template):
    if template == "tiny":
        import_tiny(hutch)
    box = leased(hutch, template=template, **({"ttl_ms": 8000} if ending == "ttl" else {}))
    box.sh("echo work >file")
    ends = perform(hutch, "renew", name="box", lease_ms=24 * HOUR)["lease_ends_ms"]
    if ending == "stop":
        hutch.run("stop", "box")
    elif ending == "SIGTERM":
        os.kill(keeper_and_monitor(box)[1], signal.SIGTERM)
    elif ending == "power cut":
        cut_power(hutch)
    wait_until(lambda: not hutch.processes(), "the stop")
    assert [(each["state"], each["lease_ends_ms"]) for each in hutch.json("ls")] == [
        ("stopped", ends)
    ]
    assert hutch.json("prune", "--yes")["sandboxes"] == []
    assert hutch.start("box").sh("cat file") == "work\n"
    assert box.status()["lease_ends_ms"] == ends


@pytest.mark.parametrize("stopped", [False, True])
def test_the_end_of_a_chosen_lease_removes_the_sandbox(hutch, stopped):
    box = leased(hutch)
    box.sh("echo work >file")
    if stopped:
        hutch.run("stop", "box")
    perform(hutch, "renew", name="box", lease_ms=1)
    wait_until(lambda: not names(hutch) and not box.folder.exists(), "its files to go")


@pytest.mark.parametrize(
    ("template", "script", "stays"),
    [
        ("host", "ls; sleep 99 >/dev/null 2>&1 &", False),
        ("host", "cd /home/agent; mkdir -p a/b; echo x >a/b/c", True),
        ("host", "cd /home/agent; mkdir -p .local/share/hutch; touch .local/share/hutch/x", True),
        ("host", "ln -s nowhere link", True),
        ("host", "mkdir shut; touch shut/in; chmod 0 shut", True),
        ("host", "echo x >/run/user/1000/x", True),
        ("tiny", "cat /etc/passwd", False),
        ("tiny", "mkdir /home/user; echo x >/home/user/w", True),
        ("tiny", "echo x >/bin/installed", True),
        ("tiny", "echo x >>/bin/busybox.conf; mkdir -p /var/tmp; echo x >/var/tmp/y", True),
    ],
)
def test_a_lease_that_nobody_chose_keeps_work(hutch, template, script, stays):
    if template == "tiny":
        import_tiny(hutch)
    box = leased(hutch, keep_work=True, template=template)
    box.sh(script, flags=["--user", "root"])
    status = perform(hutch, "lease_end", name="box")
    assert (status["state"], status.get("kept")) == (("stopped", True) if stays else ("gone", None))
    assert names(hutch) == ["box"] * stays


def test_what_a_desktop_makes_by_itself_is_not_work(hutch):
    box = leased(hutch, keep_work=True)
    hutch.run("desktop", "start", "--session-id", box.name)
    hutch.run("browser", "start", "--session-id", box.name)
    assert perform(hutch, "lease_end", name="box")["state"] == "gone"


@pytest.mark.parametrize(
    "placed", [on_ssh.placed, pytest.param(on_podman.placed, marks=pytest.mark.subordinate)]
)
def test_work_is_kept_on_other_placements(hutch, tmp_path, placed):
    with placed(hutch, tmp_path) as options:
        place = {"placement": options[options.index("--on") + 1]}
        leased(hutch, keep_work=True, **place).sh("true")
        status = perform(hutch, "lease_end", name="box")
        assert status["state"] == "gone"
        leased(hutch, keep_work=True, **place).sh("echo work >file")
        assert perform(hutch, "lease_end", name="box")["kept"]
        assert hutch.start("box").sh("cat file") == "work\n"
        hutch.run("rm", "box")


def test_a_stop_during_the_first_start_keeps_the_sandbox(hutch, tmp_path):
    (tmp_path / "spec.yaml").write_text(
        'schemaVersion: "2"\nkind: mixin\nname: slow\nsetup:\n  install:\n'
        "    - command: test -e /workspace/file || { echo work >/workspace/file; sleep 99; }\n"
    )
    start = hutch.popen("start", "box", "--kit", tmp_path)
    wait_until(lambda: hutch.processes("sleep"), "the kit's step")
    hutch.run("stop", "box")
    assert start.wait(60) == 1
    assert hutch.start("box").sh("cat file") == "work\n"


def test_a_lease_can_be_renewed_while_a_kit_runs(hutch, tmp_path):
    (tmp_path / "gate").mkdir()
    os.mkfifo(tmp_path / "gate/fifo")
    (tmp_path / "gate/fifo").chmod(0o666)
    (tmp_path / "spec.yaml").write_text(
        'schemaVersion: "2"\nkind: mixin\nname: slow\nsetup:\n  install:\n'
        "    - command: cat </workspace/gate/fifo >/workspace/word\n"
    )
    options = {"kit": [str(tmp_path)], "mount": [f"{tmp_path}/gate:/workspace/gate:rw"]}
    with ThreadPoolExecutor() as pool, open(tmp_path / "gate/fifo", "r+b", 0) as gate:
        start = pool.submit(leased, hutch, **options)
        wait_until(lambda: hutch.processes("cat"), "the kit's step")
        waiting = Sandbox(hutch, "box").popen("cat", "word", stdout=subprocess.PIPE)
        assert perform(hutch, "renew", name="box", lease_ms=24 * HOUR)["lease_ends_ms"]
        assert Sandbox(hutch, "box").status()["setup"]["status"] == "starting"
        gate.write(b"go")
    start.result()
    assert waiting.communicate(timeout=60)[0] == b"go"


def test_what_kits_put_there_is_not_work(hutch):
    kit = Path("examples/kits/notes").resolve()
    leased(hutch, keep_work=True, kit=[str(kit)]).sh("test -e notes/log.md")
    assert perform(hutch, "lease_end", name="box")["state"] == "gone"
    leased(hutch, keep_work=True, kit=[str(kit)]).sh("echo more >>notes/log.md")
    assert perform(hutch, "lease_end", name="box")["kept"]


def test_a_kept_sandbox_can_be_leased_again_but_no_other_gains_a_lease(hutch):
    kept(hutch, "box")
    assert leased(hutch, keep_work=True).status()["lease_ms"] == HOUR
    hutch.start("mine")
    assert "lease_ms" not in leased(hutch, "mine", keep_work=True).status()
    for options in ({"lease_ms": HOUR}, {"labels": {"a": "b"}}, {"must_be_new": True}):
        error = perform(hutch, "start", 1, name="mine", **options)["error"]
        assert error["code"] == "already_exists"


def test_prune_lists_asks_and_takes_only_what_is_nobodys(hutch):
    for name in ("mine", "gone"):
        artifacts = Path(hutch.start(name).status()["artifacts_dir"])
        (artifacts / "video").write_text(name)
    hutch.run("stop", "mine")
    hutch.run("rm", "gone")
    kept(hutch, "old")
    kept(hutch, "claimed")
    hutch.start("claimed")
    hutch.run("stop", "claimed")

    plan = hutch.json("prune")
    assert [each["name"] for each in plan["sandboxes"]] == ["old"]
    assert plan["sandboxes"][0]["bytes"] >= 2000000
    assert [each["name"] for each in plan["artifacts"]] == ["gone", "old"]
    assert not plan["deleted"]
    for answer in ("", "n\n", "yesterday\n"):
        refused = hutch.run("prune", input=answer, status=1)
        assert "MiB  old" in refused.stdout
        assert "nothing was deleted" in refused.stderr
    assert hutch.run("prune", "--older-than", "1h", "--yes").stdout == "nothing to prune\n"
    assert names(hutch) == ["claimed", "mine", "old"]

    hutch.run("prune", input="Y\r\n")
    assert names(hutch) == ["claimed", "mine"]
    assert sorted(each.name for each in hutch.home.glob("artifacts/*")) == ["claimed", "mine"]


def test_prune_spares_what_came_into_use_while_it_asked(hutch):
    kept(hutch, "box")
    prune = hutch.popen("prune", stdin=subprocess.PIPE)
    assert prune.stderr.read(6) == b"Delete"
    hutch.start("box")
    assert b"sandboxes deleted: 0" in prune.communicate(b"y\n", timeout=60)[0]
    assert Sandbox(hutch, "box").sh("ls") == "work\n"


def test_a_new_sandbox_never_shares_the_artifacts_of_a_removed_one(hutch):
    folders = []
    for number in range(3):
        folders.append(Path(hutch.start("box").status()["artifacts_dir"]))
        assert list(folders[-1].iterdir()) == []
        (folders[-1] / "file").write_text(str(number))
        if number < 2:
            hutch.run("rm", "box")
    assert [(folder / "file").read_text() for folder in folders] == ["0", "1", "2"]
    hutch.run("prune", "--yes")
    assert [folder.exists() for folder in folders] == [False, False, True]


def test_rm_takes_several_and_goes_on_past_a_failure(hutch):
    for name in "abcd":
        hutch.start(name)
    result = hutch.run("rm", "a", "missing", "b", status=1)
    assert result.stdout == "removed a\nremoved b\n"
    assert '"missing"' in result.stderr
    assert hutch.json("rm", "c", "d") == [{"name": name, "state": "gone"} for name in "cd"]
    assert names(hutch) == []


def test_nothing_is_reported_of_what_was_not_there(hutch, sandbox):
    assert hutch.run("rm", "--force", "other").stdout == "there was no sandbox other\n"
    assert hutch.run("ide", "stop", "box").stdout == "no ide was running in box\n"
    assert hutch.error("tools", "other")["code"] == "not_found"


def start_saver(box, seconds):
    script = f"trap 'sleep {seconds}; echo saved >file; exit' TERM; touch ready; sleep 99 & wait"
    box.sh(script, flags=["--detach"])
    wait_until(lambda: "ready" in box.sh("ls"), "the program")


def test_stop_lets_a_slow_program_save(hutch, sandbox):
    start_saver(sandbox, 3)
    assert hutch.json("stop", "box")["ended"] == []
    assert hutch.start("box").sh("cat file") == "saved\n"


def test_stop_names_what_it_had_to_end(hutch, sandbox):
    start_saver(sandbox, 99)
    assert "had to end the program sh" in hutch.run("stop", "box", "--timeout", "300ms").stdout
    assert hutch.start("box").sh("ls") == "ready\n"


@pytest.mark.parametrize("victim", ["keeper", "monitor", "both killed"])
def test_stop_is_orderly_when_the_keeper_is_halted_or_dead(hutch, sandbox, victim):
    start_saver(sandbox, 0)
    keeper, monitor = keeper_and_monitor(sandbox)
    if victim == "both killed":
        for pid in (monitor, keeper):
            os.kill(pid, signal.SIGKILL)
        wait_until(
            lambda: not processes.alive(keeper) and not processes.alive(monitor), "their end"
        )
    else:
        os.kill(keeper if victim == "keeper" else monitor, signal.SIGSTOP)
    assert hutch.json("stop", "box")["state"] == "stopped"
    assert hutch.start("box").sh("cat file") == "saved\n"


def test_stop_keeps_the_files_of_a_sandbox_that_does_not_answer(hutch, sandbox):
    sandbox.sh("echo work >file")
    (guest,) = hutch.processes("hutch-guest")
    os.kill(guest.pid, signal.SIGSTOP)
    status = hutch.json("stop", "box", "--timeout", "100ms")
    assert status["state"] == "stopped"
    assert "did not answer" in status["ended"][0]
    assert hutch.start("box").sh("cat file") == "work\n"
