"""The network, as real clients inside a sandbox see it."""

import hashlib
import random
import ssl
import subprocess

import pytest

from harness import node_command, read_until, wait_until
from harness.node import CLIENTS

PIN = ("--add-host", "Site.Test:127.0.0.1")
FLOOD = (CLIENTS / "flood.py").read_text()


def curl(sandbox, *args, **options):
    return sandbox.exec("curl", "-sS", "--max-time", "15", *args, **options)


def fetch(sandbox, url, *args):
    """The status and body of a request that goes through the proxy, whatever its host."""
    output = curl(sandbox, "--noproxy", "", "-w", "%{http_code}", *args, url).stdout
    return int(output[-3:]), output[:-3]


def send_raw(sandbox, request):
    script = (
        "import socket, sys; s = socket.create_connection(('127.0.0.1', 3128));"
        "s.sendall(sys.stdin.buffer.read()); sys.stdout.buffer.write(s.makefile('rb').read())"
    )
    return sandbox.exec("python3", "-c", script, input=request).stdout


def test_requests_reach_the_server_in_its_own_terms(pinned, http_server):
    server = http_server({"/a": "one", "/b": "two"})
    other = http_server({"/": "three"})
    site = f"site.test:{server.port}"
    urls = [f"http://{site}/a?q=1", f"http://{site}/b", f"http://site.test:{other.port}"]
    flags = ["-w", " %{num_connects},", "-H", "Host: elsewhere.test", "--proxy-user", "a:b"]
    assert curl(pinned, *flags, *urls).stdout == "one 1,two 0,three 0,"
    first = server.requests[0]
    assert (first.path, first.headers["Host"]) == ("/a?q=1", site)
    assert not [name for name in first.headers if name.lower().startswith("proxy-")]


@pytest.mark.parametrize("flags", [[], ["-H", "Transfer-Encoding: chunked"], ["--proxytunnel"]])
def test_large_bodies_cross_both_ways(pinned, http_server, flags):
    server = http_server({"/": lambda request: request.body})
    data = random.Random(1).randbytes(20 << 20)
    url = f"http://site.test:{server.port}/"
    echo = curl(pinned, *flags, "--data-binary", "@-", url, input=data).stdout_bytes
    assert hashlib.sha256(echo).digest() == hashlib.sha256(data).digest()


def test_a_streamed_reply_is_not_held_back(pinned, listener):
    client = pinned.popen("curl", "-sSN", f"http://site.test:{listener.getsockname()[1]}/")
    with listener.accept()[0] as connection:
        read_until(connection, b"\r\n\r\n")
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nfirst\n")
        assert read_until(client.stdout, b"\n") == b"first\n"
        connection.sendall(b"second\n")
    assert client.communicate(timeout=15) == (b"second\n", b"")


def test_a_client_that_leaves_frees_its_server(pinned, listener):
    client = pinned.popen("curl", f"http://site.test:{listener.getsockname()[1]}/")
    with listener.accept()[0] as connection:
        read_until(connection, b"\r\n\r\n")
        client.terminate()
        connection.settimeout(15)
        assert connection.recv(1) == b""


def test_https_is_verified_end_to_end(pinned, http_server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=site.test"
    names = ["-addext", "subjectAltName=DNS:site.test", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    url = f"https://site.test:{http_server({'/': 'secure'}, tls=tls).port}/"
    pinned.sh("cat > ca.pem", input=certificate.read_bytes())

    assert curl(pinned, "--cacert", "ca.pem", url).stdout == "secure"
    script = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    python = pinned.exec("python3", "-c", script, url, flags=["-e", "SSL_CERT_FILE=ca.pem"])
    assert python.stdout == "secure\n"
    refused = pinned.exec("python3", "-c", script, "https://app.localhost.:1/", status=1,
                          flags=["-e", "no_proxy="])  # fmt: skip
    assert "403 Forbidden (hutch: app.localhost:1 was refused" in refused.stderr


def test_websockets_work_from_node(hutch):
    mounts = {
        CLIENTS / "websocket-echo.cjs": "echo.cjs",
        CLIENTS.parents[2] / "node_modules/ws": "node_modules/ws",
    }
    flags = [f"--mount={source}:/opt/client/{name}" for source, name in mounts.items()]
    sandbox = hutch.start("box", *PIN, *flags)
    command = node_command("websocket-echo.cjs", "serve")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            port = int(read_until(server.stdout, b"\n"))
            for mode in ("connect", "upgrade"):
                client = ["node", "/opt/client/echo.cjs", mode]
                assert sandbox.exec(*client, f"ws://site.test:{port}/").stdout == "same\n"
        finally:
            server.kill()


def test_the_host_is_refused_however_it_is_spelled(sandbox, http_server, host_address):
    server = http_server({"/": "private"}, address="::")
    hosts = ["127.0.0.1", "LOCALHOST.", "0177.0.0.1", "2130706433", "[::1]", "[::ffff:7f00:1]"]
    for host in [*hosts, host_address]:
        target = f"{host}:{server.port}"
        for line in (f"GET http://{target}/", f"CONNECT {target}"):
            answer = send_raw(sandbox, f"{line} HTTP/1.1\r\n\r\n")
            assert answer.startswith("HTTP/1.1 403 "), answer
            assert f"--host-port {server.port}" in answer and "hutch net allow" in answer
    direct = curl(sandbox, "--noproxy", "*", f"http://{host_address}:{server.port}/", status=None)
    assert direct.returncode in (7, 55, 56)  # reset while connecting, sending or receiving
    assert not server.requests


def test_bad_requests_are_explained_and_not_forwarded(pinned, http_server):
    server = http_server({"/": "reached"})
    site = f"site.test:{server.port}"
    start = f"POST http://{site}/ HTTP/1.1\r\n"
    for request, status, reason in [
        (start + "Content-Length: 5\r\nTransfer-Encoding: chunked", 400, "Content-Length"),
        (start + "Cookie: " + "a" * 70000, 431, "64 KiB"),
        (f"GET / HTTP/1.1\r\nHost: {site}", 400, "this is a proxy"),
        (f"GET http://user@{site}/ HTTP/1.1", 400, "user name"),
        ("GET http://site.test:1/ HTTP/1.1", 502, "Connection refused"),
    ]:
        answer = send_raw(pinned, request + "\r\n\r\n")
        assert answer.startswith(f"HTTP/1.1 {status} ") and reason in answer, answer
    assert not server.requests


@pytest.mark.parametrize("mode", ["public", "none"])
def test_a_host_port_appears_inside_and_no_other(hutch, http_server, mode):
    shared, other = http_server({"/": "shared"}), http_server({"/": "other"})
    sandbox = hutch.start("box", "--net", mode, "--host-port", shared.port)
    assert curl(sandbox, shared.url).stdout == "shared"
    curl(sandbox, other.url, status=7)
    assert not other.requests


def test_public_is_judged_after_resolving(internet):
    sandbox = internet.start("--add-host", "pinned.test:10.0.0.2")
    for host in ["site.test", "11.0.0.2", "six.test", "dead-six.test", "mixed.test", "pinned.test"]:
        assert fetch(sandbox, f"http://{host}/") == (200, "far"), host
    for host, reason in {
        "loopback.test": "a loopback address",
        "private.test": "a private address",
        "own.test": "the host itself",
        "own-six.test": "the host itself",
        "own-range.test": "the host itself",
        "[64:ff9b::11.0.0.1]": "the host itself",
    }.items():
        status, body = fetch(sandbox, f"http://{host}/")
        assert status == 403 and reason in body, body
    status, body = fetch(sandbox, "http://missing.test/")
    assert status == 502 and "cannot look up missing.test" in body
    assert "site.test" in internet.queries() and "pinned.test" not in internet.queries()
    wait_until(lambda: not sandbox.hutch.processes("hutch-resolver"), "the resolvers to end")


def test_none_refuses_everything_without_a_lookup(internet):
    sandbox = internet.start("--net", "none", "--add-host", "pinned.test:11.0.0.2")
    for host in ["site.test", "pinned.test", "11.0.0.2"]:
        status, body = fetch(sandbox, f"http://{host}/")
        assert status == 403 and f"{host}:80" in body and "--net none" in body
    assert not internet.queries()


def test_lookups_meet_their_cap_and_block_nothing_else(internet):
    sandbox = internet.start()
    flood = sandbox.popen("python3", "-c", FLOOD, 513, "n{}.slow.test:80", stdin=subprocess.PIPE)
    answer = read_until(flood.stdout, b"END").decode()
    assert answer.startswith("HTTP/1.1 503 ") and "512 names" in answer
    assert fetch(sandbox, "http://11.0.0.2/") == (200, "far")
    wait_until(lambda: len(sandbox.hutch.processes("hutch-resolver")) == 16, "16 resolvers")


def test_connections_meet_their_cap_and_are_given_back(pinned, listener, http_server):
    port = listener.getsockname()[1]
    url = f"http://site.test:{http_server({'/': 'again'}).port}/"
    flood = pinned.popen("python3", "-c", FLOOD, 2001, f"site.test:{port}", stdin=subprocess.PIPE)
    answer = read_until(flood.stdout, b"END", timeout=60).decode()
    assert answer.startswith("HTTP/1.1 503 ") and "2000 connections" in answer
    assert pinned.sh("echo alive") == "alive\n"
    flood.communicate(timeout=30)
    listener.close()
    wait_until(lambda: fetch(pinned, url) == (200, "again"), "the proxy to have room")
