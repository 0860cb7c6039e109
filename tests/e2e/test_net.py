"""Rules, `hutch net`, its log, and the host's own proxy."""

import base64
import contextlib
import json
import os
import signal
import socket
import subprocess
import threading

import pytest

from harness import read_until, wait_until

PINS = [f"--add-host={name}:127.0.0.1" for name in ("a.test", "x.a.test", "y.x.a.test", "b.test")]


def status_of(sandbox, url, *flags):
    command = ["curl", "-s", "-m", "15", "--noproxy", "", "-o", "/dev/null", "-w", "%{http_code}"]
    return int(sandbox.exec(*command, *flags, url, status=None).stdout)


def log_of(sandbox):
    return sandbox.hutch.json("net", "log", sandbox.name)


def test_allow_makes_an_allowlist_and_deny_wins(hutch, http_server):
    port = http_server({"/": "ok"}).port
    box = hutch.start("box", *PINS, "--allow", "**.A.test", "--deny", "*.a.test")
    assert box.status()["network"]["mode"] == "allowlist"
    reached = {
        name: status_of(box, f"http://{name}:{port}/")
        for name in ("a.test", "x.a.test", "y.x.a.test", "b.test")
    }
    assert reached == {"a.test": 200, "x.a.test": 403, "y.x.a.test": 200, "b.test": 403}


def test_the_logged_command_allows_what_was_denied(hutch, http_server):
    server = http_server({"/": "x" * 5000})
    box = hutch.start("box", "--net", "allowlist")
    url = f"http://127.0.0.1:{server.port}/?token=hunter2"
    assert status_of(box, url, "-H", "Authorization: hunter2") == 403
    (denial,) = log_of(box)
    assert (denial["verdict"], denial["host"], denial["port"]) == (
        "denied",
        "127.0.0.1",
        server.port,
    )
    assert denial["rule"] == "--net allowlist"
    (line,) = hutch.run("net", "log", "box").stdout.splitlines()
    assert line.endswith(denial["command"]) and not server.requests

    hutch.run(*denial["command"].split()[1:])
    assert status_of(box, url) == 200
    hutch.run("stop", "box")
    trip = log_of(box)[1]
    assert (trip["verdict"], trip["rule"]) == ("allowed", f"allow 127.0.0.1:{server.port}")
    assert 50 < trip["sent"] < 500 and 5000 < trip["received"] < 5500
    assert "hunter2" not in (box.folder / "network.log").read_text()


@pytest.mark.parametrize("path", ["connect", "host-port"])
def test_a_new_deny_rule_cuts_open_connections(hutch, path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(15)
        port = listener.getsockname()[1]
        box = hutch.start("box", *PINS, "--host-port", port)
        target = (
            ["-p", f"http://a.test:{port}"] if path == "connect" else [f"http://127.0.0.1:{port}"]
        )
        client = box.popen("curl", "-s", *target)
        with listener.accept()[0] as connection:
            read_until(connection, b"\r\n\r\n")
            (entry,) = log_of(box)
            assert entry["open"] and entry["via"] == path
            hutch.run("net", "deny", "box", f"**:{port}")
            assert client.wait(15) != 0
    (entry,) = log_of(box)
    assert "open" not in entry and f"deny **:{port}" in entry["error"]


def test_a_new_deny_rule_ends_the_wait_for_a_lookup(internet):
    box = internet.start()
    client = box.popen("curl", "-s", "-m", "15", "http://a.slow.test/")
    wait_until(lambda: "a.slow.test" in internet.queries(), "the lookup")
    box.hutch.run("net", "deny", "box", "**.slow.test")
    (entry,) = log_of(box)
    assert (entry["verdict"], entry["rule"]) == ("denied", "deny **.slow.test")
    assert b"refused by the rule" in client.communicate(timeout=15)[0]


def test_rules_are_kept_and_can_change_while_stopped(hutch, http_server):
    port = http_server({"/": "ok"}).port
    box = hutch.start("box", *PINS, "--allow", "a.test")
    hutch.run("net", "allow", "box", "B.test.")
    hutch.run("stop", "box")
    assert hutch.json("net", "rm", "box", "a.test")["allow"] == ["b.test"]
    assert hutch.error("net", "rm", "box", "a.test")["code"] == "not_found"
    hutch.run("start", "box")
    assert [status_of(box, f"http://{name}.test:{port}/") for name in "ab"] == [403, 200]
    assert "allow      b.test\n" in hutch.run("net", "ls", "box").stdout


def test_a_rule_that_can_never_match_is_an_error(hutch):
    for options in (
        ["--allow", "https://a.test/x"],
        ["--deny", "a*.test"],
        ["--net", "none", "--allow", "a.test"],
    ):
        assert "match" in hutch.error("start", "box", *options, status=2)["message"]
    assert hutch.json("ls") == []
    hutch.start("box", "--net", "none")
    assert "--net none" in hutch.error("net", "allow", "box", "a.test", status=2)["message"]


def test_an_unreadable_allow_list_lets_nothing_run(hutch):
    box = hutch.start("box", "--allow", "a.test")
    hutch.run("stop", "box")
    config = json.loads((box.folder / "sandbox.json").read_text())
    config["network"]["allow"] = "everything"
    (box.folder / "sandbox.json").write_text(json.dumps(config))
    assert "rules" in hutch.error("start", "box", status=2)["message"]


def test_a_damaged_line_hides_no_other(hutch):
    box = hutch.start("box", "--net", "allowlist")
    (box.folder / "network.log").write_bytes(b"\0\0\0\n")
    status_of(box, "http://later.test/")
    assert [entry["host"] for entry in log_of(box)] == ["later.test"]


def test_the_log_is_bounded_and_can_be_followed(hutch):
    box = hutch.start("box", "--net", "allowlist")
    script = """
import socket
import subprocess
for number in range(6500):
    with socket.create_connection(("127.0.0.1", 3128)) as client:
        name = ("a" * 60 + ".") * 3 + str(number)
        client.sendall(f"CONNECT {name}.test:1 HTTP/1.1\\r\\n\\r\\n".encode())
        client.recv(100)
"""
    box.exec("python3", "-c", script)
    assert sum(file.stat().st_size for file in box.folder.glob("network.log*")) <= 4 << 20
    numbers = [int(entry["host"].split(".")[-2]) for entry in log_of(box)]
    assert numbers == list(range(numbers[0], 6500)) and numbers[0] > 0

    follower = hutch.popen("net", "log", "box", "-f")
    lines = iter(follower.stdout.readline, b"")
    assert any(b".6499.test" in line for line in lines)
    status_of(box, "http://later.test/")
    assert b"later.test:80" in next(lines)
    hutch.run("rm", "box")
    assert follower.wait(15) == 0


@pytest.fixture
def upstream():
    """The port of a proxy that wants a password and answers for every server, and its heads."""
    heads = []
    password = b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss")

    def serve(listener):
        while True:
            try:
                connection = listener.accept()[0]
            except OSError:
                return
            with connection, contextlib.suppress(ConnectionError):
                heads.append(read_until(connection, b"\r\n\r\n"))
                if password not in heads[-1]:
                    connection.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
                    continue
                if heads[-1].startswith(b"CONNECT"):
                    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    heads.append(read_until(connection, b"\r\n\r\n"))
                connection.sendall(
                    b"HTTP/1.1 203 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                )

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, args=[listener])
        thread.start()
        yield listener.getsockname()[1], heads
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()


def test_the_hosts_own_proxy_is_used(hutch, upstream, http_server, host_address):
    port, heads = upstream
    exempt = http_server({"/": "ok"}, address=host_address)
    proxy = f"http://me:p%40ss@127.0.0.1:{port}"
    env = {"http_proxy": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": f"corp.test,{host_address}"}
    box = hutch.start("box", "--allow", "far.test", "--allow", host_address, env=env)

    assert status_of(box, "http://far.test/a?b") == 203
    assert status_of(box, "http://far.test:81/", "-p") == 203
    assert [head.split(b" HTTP")[0] for head in heads] == [
        b"GET http://far.test/a?b",
        b"CONNECT far.test:81",
        b"GET /",
    ]
    assert b"Proxy-Auth" not in heads[2]
    assert status_of(box, exempt.url) == 200
    assert status_of(box, "http://other.test/") == 403
    for method in "TRACE", "trace", "connect":
        assert status_of(box, "http://far.test/", "-X", method) == 403
    assert len(heads) == 3
    assert "p%40ss" not in box.sh("env")


def test_a_refusal_by_the_hosts_proxy_is_explained(hutch, upstream):
    box = hutch.start("box", env={"https_proxy": f"127.0.0.1:{upstream[0]}"})
    status_of(box, "https://far.test/")
    wait_until(lambda: log_of(box), "the entry")
    assert "the host's own proxy answered 407" in log_of(box)[0]["error"]


def test_an_unfinished_lookup_does_not_pass_a_name_to_the_hosts_proxy(internet):
    box = internet.start(env={"http_proxy": "11.0.0.2:80"})
    client = box.popen("curl", "-s", "-m", "15", "http://a.slow.test/")
    wait_until(lambda: "a.slow.test" in internet.queries(), "the lookup")
    (resolver,) = box.hutch.processes("hutch-resolver")
    os.kill(resolver.pid, signal.SIGKILL)
    assert b"cannot look up a.slow.test" in client.communicate(timeout=15)[0]


def test_the_hint_of_a_deny_rule_keeps_an_allow_rule_of_the_same_name(hutch, http_server):
    site = http_server({"/": "welcome"})
    box = hutch.start("box", "--add-host", "a.test:127.0.0.1", "--allow", "a.test")
    hutch.run("net", "deny", "box", "a.test")
    fetch = f"curl -s http://a.test:{site.port}/"
    command = box.sh(fetch).partition("on the host: ")[2].splitlines()[0]
    subprocess.run(command, shell=True, env=hutch.env, check=True, capture_output=True)
    assert box.sh(fetch) == "welcome"
