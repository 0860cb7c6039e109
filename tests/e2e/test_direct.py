"""Programs that ignore the proxy. Every client here runs with an empty environment."""

import errno
import ipaddress
import json
import os
import platform
import signal
import subprocess
import sys

import pytest

from harness import processes, read_until, wait_until

PIN = ("--add-host", "Site.Test:127.0.0.1")
PYTHON = ("env", "-i", "/usr/bin/python3", "-c")
CAP_NET_ADMIN = 12

GET = """
import socket, sys
try:
    with socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=15) as client:
        client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        print(client.makefile().read().partition("\\n\\n")[2], end="")
except OSError as error:
    print("reset" if isinstance(error, (ConnectionResetError, BrokenPipeError)) else error, end="")
"""

LOOKUP_FLOOD = """
import socket, struct, sys
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(15)
client.connect(("127.0.0.1", 53))
header = struct.pack("!6H", 1, 256, 1, 0, 0, 0)
def ask(numbers):
    for number in numbers:
        client.send(header + b"\\7n%06d\\4test\\0\\0\\1\\0\\1" % number)
    return [client.recv(512) for _ in numbers]
replies = [reply for at in range(0, 66000, 100) for reply in ask(range(at, at + 100))]
addresses = {reply[-4:] for reply in replies if reply[3] & 15 == 0}
print(len(addresses), sum(reply[3] & 15 == 2 for reply in replies), flush=True)
while True:
    client.send(bytes(12))
"""

CONNECTION_FLOOD = """
import resource, select, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2200, 2200))
address, poll, clients = (socket.gethostbyname("site.test"), int(sys.argv[1])), select.poll(), []
for _ in range(2010):
    clients.append(socket.socket())
    clients[-1].connect_ex(address)
    poll.register(clients[-1], select.POLLHUP)
while len(poll.poll()) < 10:
    pass
print("refused", flush=True)
sys.stdin.readline()
print(len(poll.poll()), flush=True)
"""

# Runs its arguments with a filter that fails socket(AF_NETLINK, *, NETLINK_NETFILTER).
NO_NETFILTER = """
import ctypes, errno, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 5, int(sys.argv[1])), (0x20, 0, 0, 16), (0x15, 0, 3, 16),
         (0x20, 0, 0, 32), (0x15, 0, 1, 12), (6, 0, 0, 0x50000 | errno.EPROTONOSUPPORT),
         (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0
assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
SOCKET_CALL = {"x86_64": "41", "aarch64": "198"}[platform.machine()]


def python(sandbox, script, *args):
    return sandbox.exec(*PYTHON, script, *args).stdout


def get(sandbox, host, port=80):
    """The body of / over a raw socket, or how that failed."""
    return python(sandbox, GET, host, port)


def test_clients_reach_names_and_addresses(internet):
    sandbox = internet.start()
    fetch = "fetch(process.argv[1]).then(reply => reply.text()).then(console.log)"
    urlopen = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    for host in ["site.test", "11.0.0.2"]:
        url = f"http://{host}/"
        assert sandbox.exec("env", "-i", "/usr/bin/node", "-e", fetch, url).stdout == "far\n"
        assert python(sandbox, urlopen, url) == "far\n"
    for host in ["site.test", "SITE.test.", "six.test", "11.0.0.2", "::ffff:11.0.0.2"]:
        assert get(sandbox, host) == "far", host
    assert sandbox.status()["isolation"]["direct"] is True


@pytest.mark.parametrize("caller", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_the_first_connection_of_a_new_sandbox_works(hutch, http_server, caller):
    port = http_server({"/": "first"}).port
    script = f"exec 3<>/dev/tcp/db/{port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; /bin/cat <&3"
    run = ("run", "--add-host", "db:127.0.0.1", "--", "env", "-i", "/bin/bash", "-c", script)
    for _ in range(10):
        assert hutch.run(*run).stdout.endswith("first")


def test_ssh_hears_a_server_that_speaks_first(pinned, listener):
    port = listener.getsockname()[1]
    client = pinned.popen("env", "-i", "/usr/bin/ssh", "-v", "-p", port, "site.test")
    with listener.accept()[0] as connection:
        connection.sendall(b"SSH-2.0-Mock_1\r\n")
        assert read_until(connection, b"\r\n").startswith(b"SSH-2.0-OpenSSH")
        read_until(client.stderr, b"remote software version Mock_1")
    client.communicate(timeout=15)


def test_a_silent_client_is_greeted_and_may_half_close(pinned, listener):
    script = """
import socket, sys
client = socket.create_connection(("site.test", int(sys.argv[1])))
client.sendall(client.recv(1) * 5_000_000)
client.shutdown(socket.SHUT_WR)
print(client.makefile().read())
"""
    client = pinned.popen(*PYTHON, script, listener.getsockname()[1])
    with listener.accept()[0] as connection, connection.makefile("rb") as received:
        connection.settimeout(15)
        connection.sendall(b"x")
        assert received.read() == b"x" * 5_000_000
        connection.sendall(b"after the end")
    assert client.communicate(timeout=15) == (b"after the end\n", b"")


def test_a_denied_connection_is_reset_and_no_query_leaves(internet):
    sandbox = internet.start("--net", "none")
    assert [get(sandbox, host) for host in ["site.test", "11.0.0.2"]] == ["reset"] * 2
    assert not internet.queries()


def test_rules_judge_the_name_that_was_looked_up(internet):
    sandbox = internet.start("--allow", "site.test:80", "--allow", "10.0.0.2")
    assert get(sandbox, "site.test") == get(sandbox, "10.0.0.2") == "far"
    for host, port in [("six.test", 80), ("11.0.0.2", 80), ("site.test", 81)]:
        assert get(sandbox, host, port) == "reset", host
    assert internet.queries() == {"site.test"}
    assert "six.test:80" in sandbox.hutch.run("net", "log", "box").stdout


def test_private_addresses_are_refused_as_through_the_proxy(internet):
    sandbox = internet.start()
    for host in ["10.0.0.2", "11.0.0.1", "private.test", "loopback.test", "missing.test"]:
        assert get(sandbox, host) == "reset", host


def test_lookups_stay_inside(internet):
    sandbox = internet.start()
    script = """
import socket, sys
for name in sys.argv[1:]:
    print(*{found[4][0] for found in socket.getaddrinfo(name, 80)})
"""
    one, again, other, local = python(
        sandbox, script, "site.test", "Site.Test", "six.test", "app.localhost"
    ).splitlines()
    assert one == again != other and local == "127.0.0.1"
    assert ipaddress.ip_address(one) in ipaddress.ip_network("198.18.0.0/15")
    assert not internet.queries()


def test_both_families_count_as_configured(sandbox):
    script = """
from socket import *
for name, family in [("site.test", AF_INET), ("::1", AF_UNSPEC)]:
    print(getaddrinfo(name, 80, family, flags=AI_ADDRCONFIG)[0][4][0])
"""
    four, six = python(sandbox, script).split()
    assert four.startswith("198.1") and six == "::1"


def test_a_dot_in_the_name_of_a_sandbox_adds_no_search_domain(hutch, http_server):
    sandbox = hutch.start("a.b", "--add-host", "db:127.0.0.1")
    assert get(sandbox, "db", http_server({"/": "db"}).port) == "db"


def test_the_listener_and_unassigned_addresses_lead_nowhere(sandbox):
    assert get(sandbox, "198.18.0.0", 1) == get(sandbox, "198.19.0.7") == "reset"
    assert "refused" in get(sandbox, "127.0.0.1", 1)


def test_loopback_is_untouched_and_all_but_tcp_fails_at_once(internet):
    script = """
import socket
server = socket.create_server(("", 80))
for host in ["127.0.0.1", "127.3.2.1"]:
    client = socket.create_connection((host, 80))
    assert server.accept()[1] == client.getsockname()
for host in ["11.0.0.2", "site.test"]:
    try:
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (host, 53))
    except OSError as error:
        print(error.errno)
print(socket.socket(socket.AF_INET6).connect_ex(("2a00::2", 80)))
"""
    assert python(internet.start(), script).split() == [str(errno.ENETUNREACH)] * 3


def test_nothing_inside_may_change_the_network(sandbox):
    for user in ["agent", "root"]:
        sets = sandbox.sh("grep -h ^Cap /proc/1/status /proc/self/status", flags=["--user", user])
        masks = [int(mask, 16) for mask in sets.split()[1::2]]
        assert len(masks) == 10 and not any(mask >> CAP_NET_ADMIN & 1 for mask in masks)


def test_a_flood_of_lookups_meets_its_cap(pinned, http_server):
    port = http_server({"/": "kept"}).port
    assert get(pinned, "site.test", port) == "kept"
    flood = pinned.popen(*PYTHON, LOOKUP_FLOOD)
    assert read_until(flood.stdout, b"\n", timeout=60).split() == [b"65535", b"465"]
    assert pinned.sh("echo alive") == "alive\n"
    flood.terminate()
    flood.communicate(timeout=15)
    assert get(pinned, "site.test", port) == "kept"
    assert pinned.exec("getent", "hosts", "new.test", status=2).stdout == ""


def test_a_flood_of_connections_meets_its_cap(pinned, listener, http_server):
    port = listener.getsockname()[1]
    flood = pinned.popen(*PYTHON, CONNECTION_FLOOD, port, stdin=subprocess.PIPE)
    read_until(flood.stdout, b"refused\n", timeout=60)
    assert pinned.sh("echo alive") == "alive\n"
    assert flood.communicate(b"\n", timeout=30)[0] == b"10\n"
    listener.close()
    port = http_server({"/": "again"}).port
    wait_until(lambda: get(pinned, "site.test", port) == "again", "room for a connection")


def test_addresses_outlive_the_keeper(pinned, http_server):
    port = http_server({"/": "still"}).port
    address = python(pinned, "import socket; print(socket.gethostbyname('site.test'))").strip()
    keeper = pinned.status()["keeper_pid"]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not processes.alive(keeper), "the keeper's end")
    assert get(pinned, address, port) == get(pinned, "site.test", port) == "still"


def test_without_netfilter_the_proxy_works_and_hutch_says_so(hutch, http_server):
    def filtered(*args):
        command = [sys.executable, "-c", NO_NETFILTER, SOCKET_CALL, hutch.program, *args, "--json"]
        return json.loads(subprocess.check_output(command, env=hutch.env, timeout=60))

    isolation = filtered("start", "box", *PIN)["isolation"]
    assert isolation["direct"] is False
    assert any("ignore the proxy" in note and "nftables" in note for note in isolation["notes"])
    sandbox = hutch.start("box")
    assert "ignore the proxy" in hutch.run("status", "box").stdout
    port = http_server({"/": "proxied"}).port
    assert sandbox.exec("curl", "-sS", f"http://site.test:{port}/").stdout == "proxied"
    assert "Temporary failure" in get(sandbox, "site.test", port)
    assert "unreachable" in get(sandbox, "198.18.0.1")

    report = filtered("doctor")
    (network,) = (check for check in report["checks"] if check["name"] == "network")
    assert report["ok"] and network["status"] == "warning" and "nft_tproxy" in network["hint"]
