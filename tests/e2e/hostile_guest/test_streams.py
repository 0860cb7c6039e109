"""A guest that breaks frames, floods, stalls and hangs up."""

import json
import os
import re
import signal

from harness import processes, wait_until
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
from harness.hostile import MIB, Keeper, crashes
from harness.stand_in import (
    file_records,
)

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
    [monitor] = hutch.processes("hutch-monitor")
    descriptors = len(os.listdir(f"/proc/{monitor.pid}/fd"))
    for count, operation in enumerate(["hello", "listen", "ping"], 2):
        guest.handlers = {operation: lambda channel: channel.link.hang_up()}
        guest.link.hang_up()
        guest.await_link(len(guest.links) + 1)
        guest.links[count - 1].ended.wait(40)
    guest.handlers = {}
    wait_until(lambda: box.exec("true", status=None).returncode == 0, "the link to be back")
    assert len(os.listdir(f"/proc/{monitor.pid}/fd")) == descriptors
    assert len(hutch.processes()) == 3, "the monitor, a keeper and one command"
