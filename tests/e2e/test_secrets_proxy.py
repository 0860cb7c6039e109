"""The secrets proxy as a process: what it and the keeper hold, and what its end or a rule does."""

import contextlib
import gzip
import hashlib
import json
import os
import signal
import threading
from pathlib import Path

import pytest

from harness import Response, processes, read_until, wait_until
from harness.authority import Authority
from test_masking import CHUNKED, FILE, GZIP, NOISE, chunk, curl
from test_secrets import BEARER, PINS, VALUE, Connection, receive, serving, set_secret


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def api(http_server, ca):
    server = http_server({"/": "hello.", "/quote": VALUE}, tls=ca.tls)
    server.url = f"https://api.test:{server.port}"
    return server


@pytest.fixture
def box(hutch, ca):
    set_secret(hutch)
    options = {"env": {"SSL_CERT_FILE": ca.file}, "preexec_fn": processes.be_inspectable}
    box = hutch.start("box", "--secret=api", *PINS, **options)
    box.placeholder = box.sh("printf %s $TOKEN")
    return box


def proxies(box):
    monitor = processes.find(box.status()["keeper_pid"]).parent
    return [process.pid for process in processes.descendants(monitor, name="hutch-secrets")]


def has_in_memory(pid, text):
    """Sanitizers reserve terabytes, which hold no text."""
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            with contextlib.suppress(OSError, OverflowError):
                writable = "w" in line.split()[1] and end - start < 128 << 20
                if writable and text.encode() in os.pread(memory.fileno(), end - start, start):
                    return True
    return False


def test_it_starts_on_first_need_and_alone_holds_the_value_and_the_key(box, api):
    box.sh(BEARER, api.url.replace("api", "other"))
    assert proxies(box) == []
    assert box.sh(BEARER, f"{api.url}/quote") == box.placeholder
    assert api.requests[-1].headers["Authorization"] == f"Bearer {VALUE}"

    (proxy,), keeper = proxies(box), box.status()["keeper_pid"]
    key = json.loads((box.folder / "identity.json").read_text())["ca_key"].splitlines()[2]
    assert has_in_memory(keeper, box.placeholder) and has_in_memory(proxy, VALUE)
    assert not has_in_memory(keeper, VALUE) and not has_in_memory(keeper, key)
    assert "libssl" not in Path(f"/proc/{keeper}/maps").read_text()
    status = Path(f"/proc/{proxy}/status").read_text()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status


def test_its_crash_breaks_what_is_open_and_forgets_no_value(hutch, box, api, ca):
    killed = threading.Event()

    def converse(peer):
        receive(peer, b"\r\n\r\n")
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nopen.")
        assert killed.wait(20)
        with contextlib.suppress(OSError):
            peer.sendall(VALUE.encode())

    hutch.run("secret", "set", "api", input="the-second-value")
    with serving(converse) as port:
        client = box.popen("curl", "-sN", f"http://api.test:{port}")
        read_until(client.stdout, b"open.")
        (proxy,) = proxies(box)
        os.kill(proxy, signal.SIGKILL)
        wait_until(lambda: not processes.alive(proxy), "the proxy's end")
        killed.set()
        assert client.wait(20) != 0 and client.stdout.read() == b""
    assert box.sh(BEARER, f"{api.url}/quote") == box.placeholder
    assert api.requests[-1].headers["Authorization"] == "Bearer the-second-value"


def test_a_removed_secret_is_not_sent_though_the_keeper_says_nothing(hutch, box, api):
    connection = Connection(box, api.port)
    connection.request()
    (hutch.home / "secrets/api.json").unlink()
    connection.request()
    sent = [request.headers["Authorization"].split()[1] for request in api.requests]
    assert sent == [VALUE, box.placeholder]


def test_a_rule_cuts_its_connections_and_the_log_has_their_bytes(hutch, box, ca):
    def converse(peer):
        receive(peer, b"\r\n\r\n")
        peer.sendall(CHUNKED + b"\r\n" + chunk(b"-" * 50000 + b"open."))
        with pytest.raises((ConnectionError, AssertionError)):
            receive(peer, b"never")

    with serving(converse, ca.tls) as port:
        Connection(box, port).request(more=f"Filling: {'-' * 10000}\r\n", until="open.")
        (before,) = hutch.json("net", "log", "box")
        hutch.run("net", "deny", "box", "api.test")
    (after,) = hutch.json("net", "log", "box")
    assert before["open"] and "cut by deny" in after["error"]
    for entry in before, after:
        assert 10000 < entry["sent"] < 15000 and 50000 < entry["received"] < 55000


def test_an_unverified_stream_flows_whatever_it_ends_in(box):
    """The keeper could send these bytes itself, so a value's beginning gets no other treatment."""
    seen = threading.Event()

    def converse(peer):
        receive(peer, b"\r\n\r\n")
        value = VALUE.encode()
        peer.sendall(CHUNKED + b"\r\n" + chunk(value[:9]) + chunk(value[9:] + b" " + value[:9]))
        assert seen.wait(20)
        peer.sendall(chunk(value[9:] + b"\n") + b"0\r\n\r\n")

    with serving(converse) as port:
        client = box.popen("curl", "-sN", f"http://api.test:{port}")
        first = read_until(client.stdout, f" {VALUE[:9]}".encode())
        seen.set()
        assert first.decode() == f"{box.placeholder} {VALUE[:9]}"
        assert read_until(client.stdout, b"\n").decode() == f"{box.placeholder}\n"


def test_a_prompt_of_another_protocol_arrives(box):
    def converse(peer):
        peer.sendall(b"Your-password:")
        peer.sendall(receive(peer, b"\n"))

    script = 'exec 3<>"/dev/tcp/api.test/$0"; head -c 14 <&3; echo answer >&3; cat <&3'
    with serving(converse) as port:
        assert box.exec("bash", "-c", script, port).stdout == "Your-password:answer\n"


def test_unverified_downloads_are_masked_and_otherwise_whole(box, http_server):
    clean = NOISE[: 1 << 20].hex().encode()
    routes = {
        "/file": Response(clean + VALUE.encode() + b"end", headers=FILE),
        "/clean.gz": Response(gzip.compress(clean, 1), headers=FILE | GZIP),
        "/file.gz": Response(gzip.compress(clean + VALUE.encode(), 1), headers=FILE | GZIP),
    }
    url = f"http://api.test:{http_server(routes).port}"
    said = curl(box, "--compressed", f"{url}/file", f"{url}/clean.gz").stdout_bytes
    wanted = clean + f"{box.placeholder[: len(VALUE)]}end".encode() + clean
    assert hashlib.sha256(said).digest() == hashlib.sha256(wanted).digest()
    assert clean.startswith(curl(box, "--compressed", f"{url}/file.gz", status=18).stdout_bytes)


def test_the_hosts_own_proxy_still_gets_its_password(hutch):
    heard = []

    def converse(peer):
        for _ in range(2):
            heard.append(receive(peer, b"\r\n\r\n"))
            peer.sendall(CHUNKED + b"\r\n" + chunk(VALUE.encode()) + b"0\r\n\r\n")

    set_secret(hutch, "--host=far.test")
    with serving(converse) as port:
        env = {"http_proxy": f"http://a:b@127.0.0.1:{port}", "no_proxy": ""}
        box = hutch.start("box", "--secret=api", "--allow=far.test", env=env)
        said = curl(box, "http://far.test/", "http://far.test/").stdout
    assert said == box.sh("printf %s $TOKEN") * 2
    for head in heard:
        assert head.startswith(b"GET http://far.test/ ") and head.count(b"Basic YTpi") == 1
