"""The keeper, the CLI and the server, against a guest that lies, floods, stalls and disconnects.

The fixture `guest` checks after every test what must hold whatever the guest did.
"""

import contextlib
import hmac
import http.client
import json
import os
import random
import re
import signal
import ssl
import struct

import pytest

from harness import Hutch, processes, read_until, wait_until
from harness.authority import Authority
from harness.frames import (
    CANCEL,
    CLOSE,
    CREDIT,
    DATA,
    END,
    ERROR,
    FIRST_CREDIT,
    HEADER,
    MESSAGE,
    OPEN,
    RESET,
    RESULT,
    STOP,
    VERSION,
    frame,
)
from harness.server import KEY, Server
from harness.stand_in import (
    ANSWERS,
    FOLDER,
    LEAVE,
    LINK,
    TREE_END,
    StandIn,
    file_records,
    install_with_stand_in,
    record,
)

SECRET = "s3cret-8d02be51aa"
CANARY = "canary-61c7f0e3b9"
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MIB = 1 << 20
# Of lies. More of them find more, and take longer.
ROUNDS = 4


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    return install_with_stand_in(Hutch(folder), folder / "prefix")


@pytest.fixture
def host(tmp_path):
    """A folder of the host's that no guest may read or change."""
    folder = tmp_path / "host"
    folder.mkdir()
    (folder / "canary").write_text(CANARY)
    return folder


def snapshot(folder):
    files = [(path, path.lstat()) for path in [folder, *folder.rglob("*")]]
    return {path: (info.st_mode, info.st_size, info.st_ctime_ns) for path, info in files}


def crashes(hutch):
    logs = "".join(path.read_text() for path in hutch.home.glob("sandboxes/*/keeper.log"))
    assert not CONTROLS.search(logs)
    return re.findall(r"Z the keeper .*", logs)


@pytest.fixture
def guest(hutch, program, host):
    hutch.program = program
    before = snapshot(host)
    stand_in = StandIn(hutch)
    yield stand_in
    try:
        assert crashes(hutch) == []
        for folder in list(hutch.home.glob("sandboxes/*")):
            hutch.run("rm", folder.name, "--force")
        assert list(hutch.home.glob("sandboxes/*")) == []
    finally:
        stand_in.close()
    assert snapshot(host) == before
    for forbidden in CANARY, SECRET, KEY, "PRIVATE KEY":
        assert forbidden.encode() not in stand_in.heard


class Keeper:
    """The keeper of a sandbox, and what it has used since this was made."""

    def __init__(self, box):
        self.box = box
        self.pid = box.status()["keeper_pid"]
        self._memory, self._descriptors = processes.peak_memory(self.pid), self.descriptors()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def assert_well(self, grown_mib=32):
        status = self.box.status()
        assert (status["state"], status["keeper_pid"]) == ("running", self.pid)
        assert processes.peak_memory(self.pid) - self._memory < grown_mib * MIB
        wait_until(lambda: self.descriptors() <= self._descriptors + 2, "descriptors to be closed")
        assert sum(path.lstat().st_size for path in self.box.folder.rglob("*")) < 6 * MIB


def assert_clear(result):
    """It ended by itself, gave a reason if it failed, and let no control character through."""
    assert result.returncode >= 0, result
    assert not CONTROLS.search(result.stdout + result.stderr), result


# Lies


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
    assert listed["isolation"].keys() == {"ids", "notes"}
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


# Frames

BAD_FRAMES = {
    "type": (lambda n: frame(99, n), "does not speak"),
    "lane": (lambda n: frame(DATA, n, b"x", lane=2), "does not speak"),
    "padding": (lambda n: HEADER.pack(END, 0, 1, n, 0), "does not speak"),
    "version": (lambda n: frame(VERSION, value=1), "does not speak"),
    "length": (lambda n: frame(RESULT, n, value=2**32 - 1), "over the limit"),
    "values": (lambda n: frame(RESULT, n, {"a": [0] * 200_000}), "values"),
    "array": (lambda n: frame(RESULT, n, [1]), "JSON object"),
    "depth": (lambda n: frame(MESSAGE, n, b'{"a":' * 5000), "JSON object"),
    "turn": (lambda n: frame(OPEN, n + 1000, {"op": "accept"}), "out of turn"),
    "credit": (lambda n: frame(DATA, n, bytes(FIRST_CREDIT + 1)), "flow control"),
    "end": (lambda n: frame(END, n) + frame(DATA, n, b"x"), "flow control"),
}


def test_a_broken_frame_stops_the_sandbox_and_tells_its_callers_why(hutch, guest):
    for name, (make, reason) in BAD_FRAMES.items():
        guest.handlers["exec"] = lambda channel, make=make: channel.link.send(make(channel.number))
        error = hutch.error("run", "--", "true", status=125)
        assert "has stopped" in error["message"] and reason in error["message"], name
    assert hutch.json("ls") == []


def test_frames_out_of_place_are_ignored(guest):
    def babble(channel):
        for number in 0, 9998, 9999, 2**32 - 1:
            for kind in MESSAGE, RESULT, ERROR, DATA:
                channel.link.send(frame(kind, number, {}))
            for kind in CANCEL, CLOSE, CREDIT, END, STOP, RESET:
                channel.link.send(frame(kind, number))
        channel.link.send(frame(CREDIT, channel.number, value=2**32 - 1) * 100)
        channel.send(CANCEL)
        channel.finish({"exit_code": 3})
        channel.send(RESULT, {"exit_code": 4})

    box = guest.start()
    keeper = Keeper(box)
    guest.handlers["exec"] = babble
    box.exec("true", status=3)
    keeper.assert_well()


# Floods and stalls


def opens(link, count, request, then=None):
    """The frames that open `count` channels, each followed by what `then(number)` gives."""
    text = json.dumps(request).encode()
    return b"".join(frame(OPEN, n, text) + (then(n) if then else b"") for n in link.numbers(count))


def test_a_flood_of_connections_is_capped(guest):
    box = guest.start("--net", "none")
    keeper = Keeper(box)
    for tag in "proxy", "cdp", "bridge":
        numbers = []

        def begin(number, numbers=numbers):
            numbers.append(number)
            return frame(DATA, number, b"GET / HTTP/1.1\r\nX: " + b"x" * 1000)

        guest.link.send(opens(guest.link, 5000, {"op": "accept", "tag": tag}, begin))
        guest.link.catch_up()
        assert box.sh("true") == "hello"
        guest.link.send(b"".join(frame(CLOSE, number) for number in numbers))
    assert b"2000 connections open already" in guest.heard
    keeper.assert_well(grown_mib=96)


def test_floods_of_refusals_and_news_fill_no_disk(hutch, guest):
    box = guest.start("--net", "none")
    hutch.run("ide", "start", "--session-id", "box")
    keeper = Keeper(box)
    name = ".".join(["a" * 60] * 4)
    news = {"op": "service_changed", "name": "ide", "status": "failed", "detail": "x" * 2000}
    for _ in range(8):
        direct = {"op": "accept", "tag": "direct", "host": name, "port": 80}
        guest.link.send(opens(guest.link, 1500, direct) + opens(guest.link, 500, news))
        guest.link.catch_up()
    keeper.assert_well(grown_mib=64)
    assert len(list(box.folder.glob("net*"))) == 2, "the log has rolled over"
    assert box.status()["services"]["ide"]["status"] == "failed"


def test_floods_at_a_reader_that_stalls_are_held_back(guest):
    channels = []

    def flood(channel):
        channels.append(channel)
        while channel.write(bytes(FIRST_CREDIT)):
            pass

    box = guest.start()
    keeper = Keeper(box)
    guest.handlers["exec"] = flood
    reader = box.popen("true")
    wait_until(lambda: channels and channels[0].written > 2 * FIRST_CREDIT, "output to flow")
    os.kill(reader.pid, signal.SIGSTOP)
    [channel] = channels
    message = frame(MESSAGE, channel.number, {"text": "x" * MIB})
    for _ in range(40):
        guest.link.send(message)
    guest.link.catch_up()
    assert channel.written < 8 * MIB
    keeper.assert_well(grown_mib=24)
    reader.kill()
    wait_until(lambda: channel.closed, "the command to be given up")


def test_a_guest_that_asks_and_never_reads_is_dropped(guest):
    box = guest.start()
    keeper = Keeper(box)
    link, peak = guest.link, 0
    link.reading.clear()
    requests = opens(link, 10_000, {})
    for _ in range(30):
        peak = processes.peak_memory(keeper.pid) or peak
        if not link.send(requests):
            break
    wait_until(lambda: box.status()["state"] == "stopped", "the sandbox to stop")
    assert "stopped reading" in (box.folder / "keeper.log").read_text()
    assert peak < 96 * MIB


def test_a_guest_that_never_answers_holds_up_only_the_calls_that_need_it(hutch, guest):
    box = guest.start()
    asked = []
    guest.handlers = dict.fromkeys(["exec", "tree_get", "usage", "shutdown"], asked.append)
    calls = [box.popen("true"), hutch.popen("cp", "box:f", hutch.home / "taken")]
    wait_until(lambda: len(asked) == 2, "both calls to arrive")
    guest.link.reading.clear()
    hutch.run("net", "deny", "box", "site.test")
    assert "usage" not in box.status()
    hutch.run("rm", "box", "--force")
    for call in calls:
        assert b"was stopped" in call.communicate(timeout=40)[1] and call.returncode > 0


def test_an_answer_that_comes_after_a_stop_starts_nothing(hutch, guest):
    box = guest.start()
    keeper = Keeper(box)
    for service, operation in ("browser", "exec"), ("browser", "find"), ("ide", "find"):
        held = []
        guest.handlers = dict.fromkeys([operation, "service_stop", "service_start"], held.append)
        start = hutch.popen(service, "start", "--session-id", "box")
        wait_until(lambda held=held: held, "the start's request")
        stop = hutch.popen(service, "stop", "box")
        wait_until(lambda held=held: len(held) == 2, "the stop's request")
        for channel in held[:2]:
            guest.answer(channel)
            channel.send(CLOSE)
            guest.link.catch_up()
        assert (start.wait(40), stop.wait(40)) == (1, 0)
        assert "service_start" not in [channel.request["op"] for channel in held]
    keeper.assert_well()


# Disconnections


def test_hanging_up_at_each_stage_fails_the_call(hutch, guest, tmp_path):
    def hang_up(channel):
        channel.write(file_records()[:30])
        channel.link.send(frame(RESULT, channel.number, {"exit_code": 0})[:-3])
        channel.link.hang_up()

    browser, desktop = ([name, "start", "--session-id", "box"] for name in ("browser", "desktop"))
    stages = [
        ("hello", ["start", "box"]),
        ("listen", ["start", "box"]),
        ("exec", ["exec", "box", "--", "true"]),
        ("tree_get", ["cp", "box:f", tmp_path / "taken"]),
        ("pause", ["pause", "box"]),
        *[(operation, browser) for operation in ("exec", "find", "service_start", "dial")],
        *[(operation, desktop) for operation in ("find", "tree_put", "service_start", "dial")],
        ("service_start", ["ide", "start", "--session-id", "box"]),
    ]
    for operation, command in stages:
        guest.handlers = {}
        if command[0] != "start":
            hutch.run("start", "box")
        guest.handlers = {operation: hang_up}
        result = hutch.run(*command, status=None)
        assert result.returncode > 0 and re.search("has stopped|was stopped|lost", result.stderr)
        wait_until(lambda: not hutch.processes(), f"the end, after {operation}")
        assert crashes(hutch) == []
    assert not (tmp_path / "taken").exists()


def test_a_remote_guest_that_hangs_up_again_and_again_is_reached_each_time(hutch, guest):
    box = guest.start("--on", guest.remote)
    [holder] = hutch.processes("hutch-monitor")
    descriptors = len(os.listdir(f"/proc/{holder.pid}/fd"))
    for count, operation in enumerate(["hello", "listen", "ping"], 2):
        guest.handlers = {operation: lambda channel: channel.link.hang_up()}
        guest.link.hang_up()
        guest.await_link(len(guest.links) + 1)
        guest.links[count - 1].ended.wait(40)
    guest.handlers = {}
    wait_until(lambda: box.exec("true", status=None).returncode == 0, "the link to be back")
    assert len(os.listdir(f"/proc/{holder.pid}/fd")) == descriptors
    assert len(hutch.processes()) == 3, "the holder, a keeper and one command"


# The host's files


def hostile_trees(host):
    def folder(*entries):
        return record(FOLDER, mode=0o755) + b"".join(entries) + record(LEAVE) + record(TREE_END)

    link = record(LINK, b"way", os.fsencode(host))
    return [
        folder(file_records(b"../host/canary")),
        folder(file_records(os.fsencode(host / "canary"))),
        folder(record(FOLDER, b".."), record(FOLDER, b"host"), file_records(b"canary")),
        folder(link, record(FOLDER, b"way"), file_records(b"canary"), record(LEAVE)),
        folder(link, file_records(b"way/canary")),
        folder(record(LINK, b"f", os.fsencode(host / "canary")), file_records(b"f")),
        folder(record(LEAVE), record(FOLDER, b"host"), file_records(b"canary")),
        record(LINK, data=os.fsencode(host / "canary")) + record(TREE_END),
        file_records(b"../host/canary") + record(TREE_END),
    ]


def send_tree(tree):
    return lambda channel: (channel.write(tree), channel.finish({}))


def test_a_copy_stays_within_its_destination(hutch, guest, host, tmp_path):
    guest.start()
    for tree in hostile_trees(host):
        guest.handlers["tree_get"] = send_tree(tree)
        assert_clear(hutch.run("cp", "box:d", f"{tmp_path}/taken/", status=None))
        assert {path.name for path in tmp_path.iterdir()} <= {"host", "taken"}
    # What a copy left behind leads nowhere when it is copied back.
    hutch.run("cp", tmp_path / "taken", "box:")


def test_paths_that_a_guest_names_are_never_the_hosts(hutch, guest, host):
    answers = ANSWERS | {
        "hello": ANSWERS["hello"] | {"workspace": str(host), "service_home": str(host)},
        "find": {"paths": [f"{host}/canary"] * 20},
        "service_start": {"captures": [f"ws://{host}:1/devtools/browser/../../{host}/canary"]},
    }
    for operation in "hello", "find", "service_start":
        guest.handlers[operation] = lambda channel: channel.finish(answers[channel.request["op"]])

    def run(channel):
        if "record.sh" in channel.request["argv"]:
            channel.write(b"video")
            channel.read_all()
        channel.finish({"exit_code": 0})

    guest.handlers["exec"] = run
    guest.far["open_profile"] = json.dumps({"path": str(host)}).encode()
    box = guest.start("--on", guest.remote)
    hutch.run("ide", "start", "--session-id", "box")
    hutch.run("browser", "start", "--session-id", "box", "--profile-id", "p", "--record-video")

    trees = [*hostile_trees(host), file_records(mode=0o6777) + record(TREE_END)]
    waiting = iter(trees)
    guest.handlers["tree_get"] = lambda channel: send_tree(next(waiting))(channel)
    for number in range(len(trees)):
        name = [f"{host}/canary", "../../../../host/canary", ESCAPES][number % 3]
        download = {"guid": str(number), "suggestedFilename": name, "state": "completed"}
        for event in "Browser.downloadWillBegin", "Browser.downloadProgress":
            for chromium in guest.chromiums:
                chromium.send(method=event, params=download)

    def states():
        return [each["state"] for each in box.call("browser_downloads")["downloads"]]

    wait_until(lambda: states() == ["completed"] * len(trees), "the downloads to be dealt with")
    hutch.run("browser", "stop", "box")
    kept = [path for path in (hutch.home / "artifacts").rglob("*") if not path.is_dir()]
    assert sorted(path.read_bytes() for path in kept) == [b"hello", b"video"]
    assert {path.lstat().st_mode for path in kept} == {0o100600}


# Secrets, tokens and the host's services


def exchange(connection, request):
    with connection:
        connection.sendall(request.encode())
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, response.read()


def test_a_guest_can_use_a_secret_and_get_nothing_more(hutch, guest, http_server, tmp_path):
    ca = Authority(tmp_path)
    echo = {"/": lambda request: str(request.headers)}
    api, other = http_server({"/": "hello"}, tls=ca.tls), http_server(echo, tls=ca.tls)
    plain = http_server(echo)
    hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", input=SECRET)
    pins = ["--add-host=api.test:127.0.0.1", "--add-host=other.test:127.0.0.1"]
    box = guest.start("--secret=api", *pins, env={"SSL_CERT_FILE": ca.file})
    placeholder = re.search(rb'"TOKEN":"([^"]+)"', guest.heard)[1].decode()
    careless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    careless.check_hostname, careless.verify_mode = False, ssl.CERT_NONE

    def ask(host, server, method="GET", named=None):
        request = {"op": "accept", "tag": "direct", "host": host, "port": server.port}
        connection = guest.link.open(request).socket()
        if server is not plain:
            connection = careless.wrap_socket(connection, server_hostname=named or host)
        head = f"Host: {named or host}:{server.port}\r\nAuthorization: Bearer {placeholder}\r\n"
        status, body = exchange(connection, f"{method} / HTTP/1.1\r\n{head}\r\n")
        guest.heard.extend(body)
        return status

    assert ask("api.test", api) == 200
    assert api.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert ask("api.test", api, "TRACE") == 403
    assert ask("api.test", api, named="other.test") == 403
    assert ask("other.test", other, named="api.test") == 200
    assert ask("api.test", plain) == 200
    assert len(api.requests) == 1
    key = json.loads(next(box.folder.glob("*identity*")).read_text())["ca_key"]
    assert key.splitlines()[1].encode() not in guest.heard


def test_a_guest_gets_no_token_and_none_of_the_operators_powers(hutch, guest, listener):
    box = guest.start()
    hutch.run("browser", "start", "--session-id", "box")
    hutch.run("ide", "start", "--session-id", "box")
    status = box.status()
    tokens = re.findall(r"[0-9a-f]{32}", json.dumps(status["services"]))
    assert len(tokens) >= 2

    for operation in "status", "port", "net_allow", "gateway", "control", "secrets_changed", "stop":
        kind, error = guest.link.open({"op": operation, "name": "box", "port": 80}).answer()
        assert (kind, error["code"]) == (ERROR, "denied")
    for target in "/", "/json/version", "/json/list", "/viewer", "/ide", "/../sandbox.json":
        connection = guest.link.open({"op": "accept", "tag": "cdp"}).socket()
        exchange(connection, f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1:9222\r\n\r\n")
    for port in listener.getsockname()[1], status["gateway_port"]:
        for tag in "host", "direct":
            request = {"op": "accept", "tag": tag, "host": "127.0.0.1", "port": port}
            assert guest.link.open(request).read_all() == b""
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()
    for name in "git-upload-pack", "../../secrets/api", "/bin/sh":
        bridge = guest.link.open({"op": "accept", "tag": "bridge"})
        bridge.write(frame(VERSION, value=1) + frame(OPEN, 1, {"op": name, "argv": ["id"]}))
        with bridge.socket() as connection:
            assert b'"code":' in read_until(connection, b"}")

    assert not [token for token in tokens if token.encode() in guest.heard]
