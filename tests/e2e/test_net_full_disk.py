"""Neither a full disk nor a flood of connections holds up a deny rule or a stop."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import subprocess

import pytest

from harness import read_until, wait_until
from test_net import PINS, log_of, status_of


@pytest.fixture
def full_disk(hutch):
    """Puts the state folder on a tmpfs. Within full_disk(), whatever is freed there is lost too."""

    def resize(blocks, inodes):
        options = f"remount,nr_blocks={blocks},nr_inodes={inodes}"
        subprocess.run(["mount", "-o", options, hutch.home], check=True)

    @contextlib.contextmanager
    def full():
        def take_the_rest():
            use = os.statvfs(hutch.home)
            resize(use.f_blocks - use.f_bfree, use.f_files - use.f_ffree)

        take_the_rest()
        yield take_the_rest
        resize(10000, 10000)

    hutch.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", hutch.home], check=True)
    yield full
    resize(10000, 10000)
    hutch.run("rm", "box", "--force")
    subprocess.run(["umount", "--lazy", hutch.home], check=True)


@pytest.mark.root
def test_rules_are_stored_on_a_full_disk(hutch, full_disk, http_server):
    port = http_server({"/": "ok"}).port
    box = hutch.start("box", *PINS, "--allow=a.test", "--allow=b.test", "--allow=x.a.test")
    with full_disk() as take_the_rest:
        for change in (["deny", "box", "a.test"], ["rm", "box", "b.test"]):
            hutch.run("net", *change)
            take_the_rest()
        os.kill(box.status()["keeper_pid"], signal.SIGKILL)
        wait_until(lambda: box.exec("true", status=None).returncode == 0, "the next keeper")
        reached = [status_of(box, f"http://{name}.test:{port}/") for name in ("a", "b", "x.a")]
        assert reached == [403, 403, 200]
        hutch.run("stop", "box")
        take_the_rest()
        assert hutch.json("net", "deny", "box", "x.a.test")["deny"] == ["a.test", "x.a.test"]


@pytest.mark.root
def test_without_reserved_room_a_rule_still_applies_and_is_stored_later(
    hutch, full_disk, http_server
):
    url = f"http://a.test:{http_server({'/': 'ok'}).port}/"
    box = hutch.start("box", *PINS)
    (box.folder / "sandbox.json.reserve").unlink()
    with full_disk():
        message = hutch.error("net", "deny", "box", "a.test")["message"]
        assert "in force" in message and "not stored" in message and "No space" in message
        assert status_of(box, url) == 403
        assert "in force" not in hutch.error("net", "rm", "box", "a.test")["message"]
        assert status_of(box, url) == 403
    wait_until(lambda: hutch.json("net", "ls", "box")["deny"] == ["a.test"], "the stored rule")


@pytest.mark.root
def test_the_logs_mark_their_gap(hutch, full_disk):
    box = hutch.start("box", "--net=none")
    with full_disk():
        for _ in range(3):
            assert status_of(box, "http://a.test/") == 403
    wait_until(lambda: log_of(box), "the mark")
    status_of(box, "http://a.test/")
    assert [(line["verdict"], line.get("lost")) for line in log_of(box)] == [
        ("gap", 3),
        ("denied", None),
    ]
    assert "3 connections could not be logged" in hutch.run("net", "log", "box").stdout
    assert "could not be written: No space" in (box.folder / "keeper.log").read_text()


def test_a_deny_rule_does_not_wait_for_a_command_that_holds_the_folder(hutch, sandbox):
    folder = os.open(sandbox.folder, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # as a snapshot does
        assert hutch.json("net", "deny", "box", "a.test")["deny"] == ["a.test"]
    finally:
        os.close(folder)


FLOOD = """import socket, sys
def connect(host):
    peer = socket.create_connection(("127.0.0.1", 3128), timeout=20)
    peer.sendall(f"CONNECT {host}:{sys.argv[1]} HTTP/1.1\\r\\n\\r\\n".encode())
    peer.recv(4096)
    return peer
held = [connect("a.test") for _ in range(245)]
print("full", flush=True)
for _ in range(20000):
    connect("b.test").close()"""


def test_a_flood_leaves_the_keeper_descriptors(hutch):
    def allow_few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    box = hutch.start("box", *PINS, preexec_fn=allow_few_files)
    with socket.create_server(("127.0.0.1", 0), backlog=400) as listener:
        flood = box.popen("python3", "-c", FLOOD, listener.getsockname()[1])
        read_until(flood.stdout, b"full\n")
        keeper = box.status()["keeper_pid"]
        assert hutch.json("net", "deny", "box", "b.test")["deny"] == ["b.test"]
        assert box.status()["keeper_pid"] == keeper
        assert any("Too many open files" in line.get("error", "") for line in log_of(box))
        hutch.run("stop", "box")
