"""What a keeper that was taken over can do. clients/hutch-taken-over.c tries, on our files."""

import contextlib
import errno
import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Hutch, processes, wait_until
from harness.repos import Agent, make_checkout

TAKEN_OVER = Path("/tmp/hutch-taken-over")
REFUSED = {errno.EACCES, errno.EPERM, errno.ENOSYS, errno.EAFNOSUPPORT, errno.ENOTTY}
CHANGES = ["write", "empty", "truncate", "remove", "chmod", "touch", "mark"]
VALUE = "the-value-of-a-secret"
# Commands on the host act on what they find under these names in a sandbox's folder.
TRUSTED = ["repository.json", "remote.json", "kubernetes.json", "pack", "local/new", "kits"]


class Keeper:
    def __init__(self, connection):
        self._file = connection.makefile("rw")

    def send(self, **order):
        print(json.dumps(order), file=self._file, flush=True)

    def order(self, **order):
        self.send(**order)
        return json.loads(self._file.readline())

    def attempt(self, name, path="", other="", number=0):
        return self.order(**{"try": name}, path=str(path), other=str(other), number=number)["errno"]

    def ask(self, op, **members):
        return self.order(ask=op, members=members)

    def cannot(self, name, *args, **options):
        assert self.attempt(name, *args, **options) in REFUSED, (name, args, options)

    def is_denied(self, op, **members):
        answer = self.ask(op, **members)
        assert answer.get("error", {}).get("code") in ("denied", "invalid_argument"), (
            members,
            answer,
        )


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not processes.alive(pid), "the keeper to end")


@contextlib.contextmanager
def taken_over(box):
    """The sandbox's keeper is the hostile one meanwhile. Its monitor starts that as any other."""
    program = box.hutch.program.parents[1] / "libexec/hutch/hutch-keeper"
    real, first = program.readlink(), box.status()["keeper_pid"]
    monitor = processes.find(first).parent
    program.unlink()
    shutil.copy(TAKEN_OVER, program)
    kill(first)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            with contextlib.chdir(box.folder):
                connection.connect("keeper.sock")
            keeper = Keeper(connection)
            keeper.monitor = monitor
            yield keeper
    finally:
        program.unlink()
        program.symlink_to(real)
        for process in processes.descendants(monitor, name="hutch-keeper"):
            kill(process.pid)


def install_copy(hutch, prefix):
    """Gives the runner an install in which the keeper can be replaced."""
    real = hutch.program.parents[1]
    shutil.copytree(real, prefix, copy_function=os.symlink)
    for program in "bin/hutch", "libexec/hutch/hutch-monitor":
        (prefix / program).unlink()
        shutil.copy(real / program, prefix / program)
    (prefix / "share/hutch/own").write_text("Hutch's own")
    hutch.program = prefix / "bin/hutch"


def snapshot(*folders):
    """Whatever a change would show in. Reading changes none of it."""
    paths = [path for folder in folders for path in [folder, *folder.rglob("*")]]
    return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns) for path in paths}


@pytest.fixture(
    scope="module",
    params=["plain", "repository", pytest.param("root's", marks=pytest.mark.root)],
)
def world(request, tmp_path_factory):
    """A sandbox with a secret, beside another sandbox, a profile and files of the user's."""
    top = tmp_path_factory.mktemp("world")
    with Hutch(tmp_path_factory.mktemp("hutch")) as hutch:
        install_copy(hutch, top / "prefix")
        hutch.env["PRIVATE_VARIABLE"] = VALUE
        checkout = make_checkout(hutch, top)
        box = Agent(checkout).box if request.param == "repository" else hutch.start("box")
        other = hutch.start("other")
        for scope in [], ["--sandbox", box.name]:
            hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", *scope, input=VALUE)
        files = [top / "home/.ssh/key", top / "home/browser/chrome"]
        files += [hutch.home / "profiles/work/data/Cookies", hutch.home / "artifacts/other/video"]
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("private")
            file.chmod(0o700)
        files += [top / "home/.gitconfig", checkout.path / ".git/config"]
        files += [path for path in (hutch.home / "secrets").rglob("*") if path.is_file()]
        files += [*box.folder.glob("*.json"), other.folder / "sandbox.json"]
        assert {"identity.json", "sandbox.json"} <= {file.name for file in files}
        assert any(VALUE in file.read_text() for file in files)
        yield SimpleNamespace(hutch=hutch, box=box, other=other, top=top, files=files)


@pytest.fixture
def keeper(world):
    """Afterwards the user's files and the configuration are as before, and the sandbox works."""
    hutch, box = world.hutch, world.box
    folders = [world.top / "home", world.top / "widgets", world.top / "prefix/share"]
    folders += [hutch.home / name for name in ("secrets", "profiles", "artifacts/other")]
    folders += [box.folder / "sandbox.json"]
    before = snapshot(*folders)
    with taken_over(box) as hostile:
        yield hostile
    assert snapshot(*folders) == before
    assert box.sh("echo alive") == "alive\n"
    assert "less confined" not in (box.folder / "keeper.log").read_text()


def test_it_reads_no_file_of_the_users_and_no_secret(world, keeper):
    assert keeper.attempt("read", world.top / "prefix/share/hutch/own") == 0
    for file in world.files:
        keeper.cannot("read", file)
        keeper.cannot("read", file.parent)
        keeper.cannot("read", f"/proc/self/root{file}")
    for pid in keeper.monitor, os.getpid():
        for name in "environ", "mem":
            keeper.cannot("read", f"/proc/{pid}/{name}")
    keeper.cannot("read", "/etc/passwd")
    known = json.dumps([keeper.order(), keeper.ask("secrets")["result"]])
    assert "api.test" in known and VALUE not in known and "PRIVATE KEY" not in known


def test_it_changes_no_file_and_leaves_nothing_to_be_run(world, keeper):
    folder, artifacts = world.box.folder, world.hutch.home / "artifacts" / world.box.name
    for file in world.files:
        for change in CHANGES:
            keeper.cannot(change, file)
        keeper.cannot("link", file, artifacts / "new")
        keeper.cannot("rename", file, artifacts / "new")
    keeper.cannot("write", world.top / "prefix/share/hutch/own")
    keeper.cannot("write", folder / "permits")
    places = [
        world.top / "home/.bashrc",
        world.top / "widgets/.git/hooks/pre-commit",
        artifacts / "new",
    ]
    for path in *places, *(folder / name for name in TRUSTED if not (folder / name).exists()):
        for change in "create", "symlink", "mkdir":
            keeper.cannot(change, path)
        assert not os.path.lexists(path)
    keeper.cannot("run", "/bin/true")
    keeper.cannot("unlock")


def test_it_reaches_no_other_process_and_no_unix_socket(world, keeper):
    with (
        socket.socket(socket.AF_UNIX) as agent,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        agent.bind(str(world.top / "agent"))
        agent.listen()
        notices.bind(str(world.top / "notices"))
        keeper.cannot("connect", world.top / "agent")
        keeper.cannot("connect", world.other.folder / "keeper.sock")
        for way in "send", "send raw":
            keeper.cannot(way, world.top / "notices")
        for way in "signal", "aim SIGIO", "aim SIGURG", "trace", "limit":
            keeper.cannot(way, number=bystander.pid)
    assert bystander.returncode == 0


def test_its_monitor_lends_it_nothing_and_runs_nothing_for_it(world, keeper):
    for file in world.files[:2]:
        keeper.is_denied("lend_chromium", program=str(file))
        keeper.is_denied("lend_code_server", program=str(file))
    for name in "work", "../../../home":
        keeper.is_denied("open_profile", name=name)
    for name in "sh", "/bin/sh", "":
        assert keeper.ask("bridge", name=name, argv=["/bin/true"])["error"]["code"] == "not_found"
    keeper.is_denied("reach", goal="replace")
    keeper.is_denied("attach")
    keeper.is_denied("exec", argv=["/bin/true"])
    keeper.is_denied("store", file=7)
    deep = json.loads("[" * 100 + "]" * 100)
    assert (
        keeper.ask("store", file="downloads.json", content={"a": deep})["error"]["code"]
        == "too_large"
    )


def test_its_monitor_changes_no_configuration_for_it(world, keeper):
    for operation, arguments in {
        "net_allow": {"rule": "a.test"},
        "net_deny": {"rule": "a.test"},
        "net_rm": {"rule": "a.test"},
        "net_set": {"allow": ["**"]},
        "spare_claim": {"lease_ms": 1},
        "claim": {},
        "release": {},
        "start": {"mounts": ["/:/host"]},
    }.items():
        keeper.is_denied("change", operation=operation, arguments=arguments)
    for file in (
        "sandbox.json",
        "bridges.json",
        "kits/steps.json",
        "../other/runtime.json",
        *TRUSTED,
    ):
        keeper.is_denied("store", file=file, content={"version": 1})
        keeper.is_denied("store", file=file)


def test_its_artifacts_are_plain_files_in_its_own_folder(world, keeper):
    assert "result" in keeper.ask("artifact_remove", name="video")
    fd = keeper.ask("artifact_create", name="video")["fd"]
    assert keeper.attempt("write fd", number=fd) == 0
    assert keeper.attempt("read fd", number=fd) == errno.EBADF
    keeper.cannot("chmod fd", number=fd)
    names = ["../other/video", "downloads/../../other/video", "downloads/..", ".envrc", "a/b", ""]
    for name in *names, str(world.files[0]):
        keeper.is_denied("artifact_create", name=name)
        keeper.is_denied("artifact_remove", name=name)
        keeper.is_denied("artifact_rename", name=name, to="taken")
        keeper.is_denied("artifact_rename", name="video", to=name)
    [video] = (world.hutch.home / "artifacts" / world.box.name).iterdir()
    assert (video.read_text(), video.lstat().st_mode) == ("data", 0o100600)


def test_a_permit_is_for_one_change_only(hutch, tmp_path):
    install_copy(hutch, tmp_path / "prefix")
    box = hutch.start("box", "--net=allowlist")
    hutch.run("net", "allow", "box", "a.test")
    hutch.run("net", "rm", "box", "a.test")
    with taken_over(box) as keeper:
        keeper.is_denied("change", operation="net_allow", arguments={"rule": "a.test"})
    assert hutch.json("net", "ls", "box")["allow"] == []


def test_changes_that_overtake_each_other_are_all_made(hutch, sandbox):
    rules = [f"{letter}.test" for letter in "abcdefgh"]
    clients = [hutch.popen("net", "deny", "box", rule) for rule in rules]
    assert [client.wait(60) for client in clients] == [0] * len(rules)
    assert sorted(hutch.json("net", "ls", "box")["deny"]) == rules


def test_it_cannot_hide_from_a_removal(hutch, tmp_path):
    install_copy(hutch, tmp_path / "prefix")
    with taken_over(hutch.start("box")) as keeper:
        assert keeper.attempt("hide") == 0
        hutch.run("rm", "box", "--force")
        wait_until(lambda: not hutch.processes(), "all its processes to end")


def test_it_gets_nothing_more_once_its_sandbox_is_erased(hutch, tmp_path):
    install_copy(hutch, tmp_path / "prefix")
    box = hutch.start("box")
    hutch.run("stop", "box")
    config = box.folder / "sandbox.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lease_ms": 3600_000}))
    with taken_over(hutch.start("box")) as keeper:
        keeper.order()
        keeper.send(ask="end", members={"removes": True})
        keeper.send(ask="artifact_create", members={"name": "late"})
        wait_until(lambda: not hutch.processes(), "the monitor to end it")
    assert not box.folder.exists() and not (hutch.home / "artifacts/box").exists()


def test_it_cannot_have_a_sandbox_erased_that_was_made_to_stay(hutch, tmp_path):
    install_copy(hutch, tmp_path / "prefix")
    box = hutch.start("box")
    box.sh("echo work >file")
    with taken_over(box) as keeper:
        assert "result" in keeper.ask(
            "store", file="lease.json", content={"version": 1, "ends_ms": 1}
        )
        keeper.is_denied("end", removes=True)
    wait_until(lambda: not hutch.processes(), "the sandbox to stop")
    hutch.run("prune")
    assert [each["name"] for each in hutch.json("ls")] == ["box"]
    assert hutch.start("box").sh("cat file") == "work\n"
