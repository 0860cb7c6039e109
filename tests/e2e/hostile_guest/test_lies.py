"""A guest whose answers and requests are well framed, and false."""

import contextlib
import hmac
import http.client
import json
import random
import struct

import pytest

from harness import processes, wait_until
from harness.frames import (
    CLOSE,
    DATA,
)
from harness.hostile import CONTROLS, ESCAPES, MIB, Keeper, assert_clear, crashes
from harness.server import KEY, Server
from harness.stand_in import (
    ANSWERS,
)

# Of lies. More of them find more, and take longer.
ROUNDS = 4


class Liar:
    """Replaces or drops members of honest values, in the same way for the same seed."""

    def __init__(self, seed, host):
        self.random = random.Random(seed)
        nested = []
        for _ in range(200):
            nested = [nested]
        self.lies = [None, True, False, 0, -1, 0.5, 1e308, 2**31, 2**63 - 1, -(2**63), [], {}]
        self.lies += [nested, [None] * 3000, {ESCAPES: ESCAPES}, "", ESCAPES, "a\0b", "%n%s%s"]
        self.lies += ["é" * 20001, "x" + "é" * 600, "\U0010feff" * 9, f"{host}/canary", "../" * 9]

    def twist(self, value):
        if isinstance(value, list):
            return [self._member(item) for item in value]
        if isinstance(value, dict):
            return {k: self._member(v) for k, v in value.items() if self.random.random() > 0.1}
        return value

    def _member(self, value):
        return self.random.choice(self.lies) if self.random.random() < 0.4 else self.twist(value)

    def refusal(self):
        if self.random.random() > 0.15:
            return None
        code = self.random.choice(["timeout", "not_found", "already_exists", "denied"])
        return self.twist({"code": code, "message": ESCAPES, "hint": ESCAPES})

    def take_over(self, guest):
        guest.twist, guest.refusal = self.twist, self.refusal


@pytest.mark.parametrize("placement", ["local", "remote"])
def test_lies_in_answers_to_the_cli(hutch, guest, host, tmp_path, placement):
    box = guest.start(*(["--on", guest.remote] if placement == "remote" else []))
    keeper = Keeper(box)
    (tmp_path / "given").write_text("given")
    profile = ["--profile-id", "work"] if placement == "remote" else []
    commands = [
        ["browser", "start", "--session-id", "box", *profile],
        ["ide", "start", "--session-id", "box"],
        ["status", "box"],
        ["call", "box", "browser_downloads"],
        ["browser", "stop", "box"],
        ["ide", "stop", "box"],
    ]
    if placement == "remote":
        commands += [["profile", "ls", "--on", guest.remote]]
    else:
        commands += [
            ["exec", "box", "--", "true"],
            ["exec", "box", "--detach", "--", "true"],
            ["cp", tmp_path / "given", "box:"],
            ["cp", "box:f", tmp_path / "taken"],
            ["logs", "box"],
            ["pause", "box"],
            ["resume", "box"],
            ["ls"],
        ]
    for command in commands:
        hutch.run(*command)
    for seed in range(ROUNDS):
        Liar(seed, host).take_over(guest)
        for command in commands:
            result = hutch.run(*command, status=None)
            assert result.returncode >= 0, result
            # JSON that goes to a pipe may hold any character.
            assert command[0] == "call" or not CONTROLS.search(result.stdout), result
            assert not CONTROLS.search(result.stderr), result
    guest.be_honest()
    hutch.run("resume", "box")
    keeper.assert_well()


def test_lies_in_answers_to_the_server(hutch, guest, host):
    box = guest.start()
    keeper = Keeper(box)
    token = hmac.new(KEY.encode(), b"e2b access box", "sha256").hexdigest()[:32]
    e2b = {"E2b-Sandbox-Id": "box", "X-Access-Token": token, "Content-Type": "application/json"}
    streamed = e2b | {"Content-Type": "application/connect+json"}
    raw = e2b | {"Content-Type": "application/octet-stream"}
    rest, files, path = "/v1/sandboxes/box", "/filesystem.Filesystem", {"path": "f"}

    def envelope(message):
        return struct.pack(">BI", 0, len(json.dumps(message))) + json.dumps(message).encode()

    calls = [
        ("GET", rest, None, {}),
        ("POST", f"{rest}/exec", {"command": "true"}, {}),
        ("GET", f"{rest}/exec", None, {}),
        ("GET", f"{rest}/logs", None, {}),
        ("GET", f"{rest}/files?path=f", None, {}),
        ("PUT", f"{rest}/files?path=f", b"given", {}),
        ("POST", f"{rest}/tools/shell_exec", {"command": "true"}, {}),
        ("POST", f"{rest}/tools/file_read", path, {}),
        ("POST", f"{rest}/tools/file_write", path | {"content": "given"}, {}),
        ("POST", f"{rest}/tools/file_list", path, {}),
        ("GET", "/files?path=f", None, e2b),
        ("POST", "/files?path=f", b"given", raw),
        *[("POST", f"{files}/{name}", path, e2b) for name in ("Stat", "MakeDir", "ListDir")],
        ("POST", f"{files}/Move", {"source": "f", "destination": "g"}, e2b),
        ("POST", f"{files}/WatchDir", envelope(path | {"includeEntry": True}), streamed),
        ("POST", "/process.Process/Start", envelope({"process": {"cmd": "true"}}), streamed),
    ]

    def call(method, target, body, headers):
        with server.open(method, target, body, headers) as response:
            # A download can only be cut short once it has begun.
            with contextlib.suppress(http.client.IncompleteRead, ConnectionResetError):
                text = response.read()
                if response.headers["Content-Type"] == "application/json":
                    assert json.loads(text) is not None
            return response.status

    with Server(hutch) as server:
        assert [each[:2] for each in calls if call(*each) != 200] == []
        for seed in range(5 * ROUNDS):
            Liar(seed, host).take_over(guest)
            for each in calls:
                call(*each)
            with server.open("POST", f"{files}/CreateWatcher", path, e2b) as response:
                watcher = json.load(response)
            call("POST", f"{files}/GetWatcherEvents", watcher, e2b)
            call("POST", f"{files}/RemoveWatcher", watcher, e2b)
        guest.be_honest()
        assert processes.peak_memory(server.process.pid) < 128 * MIB
    keeper.assert_well()


def test_lies_in_the_greeting(hutch, guest, host):
    for seed in range(2 * ROUNDS):
        guest.twist = Liar(seed, host).twist
        assert_clear(hutch.run("start", "box"))
        assert_clear(hutch.run("ide", "start", "--session-id", "box", status=None))
        assert_clear(hutch.run("status", "box"))
        assert crashes(hutch) == []
        hutch.run("stop", "box")


def test_a_greeting_that_is_answered_out_of_order_is_waited_for(hutch, guest):
    held = []
    guest.handlers["hello"] = held.append
    start = hutch.popen("start", "box", "--json")
    wait_until(lambda: held and b'"tag":"proxy"' in guest.heard, "the whole greeting")
    for _ in range(2):
        guest.link.catch_up()
    guest.answer(held[0])
    assert json.loads(start.communicate(timeout=40)[0])["state"] == "running"


def test_lies_to_a_keeper_that_takes_services_up_again(hutch, guest, host):
    running = {name: {"status": "ready", "detail": "why"} for name in ("browser", "ide", "ide.x")}
    hello = ANSWERS["hello"] | {"services": running, "paused_by": "freezer"}
    box = guest.start("--on", guest.remote)
    for seed in range(ROUNDS):
        for service in "browser", "ide":
            hutch.run(service, "start", "--session-id", "box")
        twist = Liar(seed, host).twist
        guest.handlers = dict.fromkeys(["hello", "resume"], lambda c, t=twist: c.finish(t(hello)))
        count = len(guest.links)
        guest.link.hang_up()
        guest.await_link(count + 1)
        assert_clear(hutch.run("resume", "box"))
        assert box.status()["state"] == "running"


def test_one_guests_greeting_cannot_spoil_the_list_of_all(hutch, guest):
    claims = {"ids": "single", "pod": "mine", "notes": ["x" * 5000] * 500, "deep": "HERE"}
    hello = json.dumps({"isolation": claims}).replace('"HERE"', "[" * 2046 + "]" * 2046)
    guest.handlers["hello"] = lambda channel: channel.finish(hello.encode())
    guest.start()
    with Server(hutch) as server:
        [listed] = server.json("GET", "/v1/sandboxes")
    assert listed["state"] == "running"
    members = {"ids", "namespaces", "seccomp", "nested", "direct", "notes"}
    assert listed["isolation"].keys() == members
    assert len(json.dumps(listed)) < 32 << 10


def test_lies_in_its_own_requests(hutch, guest, host, tmp_path):
    file = tmp_path / "computer.yaml"
    file.write_text("apps:\n  - name: app\n    command: [sleep, infinity]\n")
    box = guest.start("--net", "none", "--file", file)
    keeper = Keeper(box)
    liar = Liar(0, host)
    news = {"status": "failed", "detail": "why", "captures": [], "restarting": False, "final": True}
    requests = [
        {"op": "service_changed", "name": name} | news for name in ("app", "ide", "display")
    ]
    for tag in "proxy", "direct", "cdp", "bridge", "host":
        requests.append({"op": "accept", "tag": tag, "port": 80, "host": "site.test"})
    hutch.run("ide", "start", "--session-id", "box")
    for _ in range(10 * ROUNDS):
        for request in requests:
            channel = guest.link.open(liar.twist(request) | {"op": request["op"]})
            channel.answer()
            channel.send(DATA, liar.random.randbytes(40))
            channel.send(CLOSE)
    keeper.assert_well()
    assert_clear(hutch.run("status", "box"))
    assert_clear(hutch.run("start", "box", status=None))


def test_what_the_other_end_prints_instead_of_launching(hutch, guest):
    error = json.dumps({"error": {"message": ESCAPES, "hint": ESCAPES}}).encode()
    for output in b"", ESCAPES.encode(), error, b"x" * 2 * MIB, b'{"missing": "../../bin"}\n':
        guest.far["launch"] = output
        result = hutch.run("start", "box", "--on", guest.remote, status=1)
        assert_clear(result)
        assert result.stderr.startswith("hutch: exec:")
        assert hutch.json("ls") == []


def test_a_profiles_path_that_is_not_text_is_refused(hutch, guest):
    guest.start("--on", guest.remote)
    guest.far["open_profile"] = json.dumps({"path": "/\U0010feff"}).encode()
    error = hutch.error("browser", "start", "--session-id", "box", "--profile-id", "work")
    assert "profile" in error["message"]
