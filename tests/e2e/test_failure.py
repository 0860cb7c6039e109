"""A Chromium that exits unasked is `failed` for good, and every call says why."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.browser import Browser, Cdp

on_both_engines = pytest.mark.parametrize("engine", ["shell", "full"])

# What each tool needs to get past the check of its arguments.
SAMPLES = {
    "action": {"action": "screenshot"},
    "accept": True,
    "direction": "down",
    "expression": "1",
    "keys": "a",
    "ms": 1,
    "path": [[1, 1], [2, 2]],
    "paths": ["a"],
    "ref": "e1",
    "text": "a",
    "value": "a",
    "x": 1,
    "y": 1,
}


def kill_chromium(hutch):
    """Kills the browser's own process, as opposed to its helpers and any wrapper script."""
    for process in hutch.processes():
        try:
            command = Path(f"/proc/{process.pid}/cmdline").read_bytes()
        except OSError:
            continue
        is_own = b"--type=" not in command and not command.startswith(b"/bin/")
        if is_own and b"--remote-debugging-port" in command:
            os.kill(process.pid, signal.SIGKILL)


def answers_of_all_tools(browser):
    answers = set()
    for tool in browser.hutch.json("tools"):
        if tool["name"].startswith(("computer_", "browser_")):
            required = tool["input_schema"].get("required", [])
            error = browser.refusal(tool["name"], **{name: SAMPLES[name] for name in required})
            answers.add((error["code"], error["message"]))
    return answers


def outcome(process):
    error = json.loads(process.communicate(timeout=15)[0])["error"]
    return error["code"], error["message"]


@pytest.fixture
def silent_site(http_server):
    """A server that answers nothing before the test has ended."""
    over = threading.Event()
    yield http_server({"/": lambda _: str(over.wait(60))})
    over.set()


@on_both_engines
def test_a_killed_chromium_fails_every_call_until_the_next_start(hutch, silent_site, engine):
    options = ["--engine", engine, "--host-port", silent_site.port]
    browser = Browser(hutch, "web", *options, "--profile-id", "work")
    call = ["call", "web", "browser_navigate", json.dumps({"url": silent_site.url}), "--json"]
    in_flight = hutch.popen(*call)
    wait_until(lambda: silent_site.requests, "the navigation")
    kill_chromium(hutch)
    code, detail = outcome(in_flight)
    assert code == "computer_failed"
    assert detail.endswith(" was killed by SIGKILL")
    for _ in range(2):
        assert browser.service() == {"status": "failed", "detail": detail}
        assert answers_of_all_tools(browser) == {(code, detail)}
        browser.kill_keeper()
    assert hutch.json("start", "web")["services"]["browser"]["status"] == "failed"
    wait_until(lambda: not hutch.json("profile", "ls")[0]["in_use_by"], "the profile's release")
    assert Browser(hutch, "web", *options).screenshot().colour == "ffffff"


@on_both_engines
def test_waiting_for_readiness_ends_at_once(hutch, silent_site, engine):
    box = hutch.start("web", "--host-port", silent_site.port)
    options = ["--session-id", "web", "--engine", engine, "--url", silent_site.url]
    starter = hutch.popen("browser", "start", *options, "--json")
    wait_until(lambda: silent_site.requests, "the first page's request", timeout=45)
    waiter = hutch.popen("call", "web", "computer_screenshot", "--json")
    kill_chromium(hutch)
    failure = outcome(starter)
    assert failure == outcome(waiter)
    assert failure == ("computer_failed", box.status()["services"]["browser"]["detail"])
    assert "SIGKILL" in failure[1]


def test_a_close_by_a_client_is_a_failure_with_the_status(hutch):
    browser = Browser(hutch, "web")
    with Cdp(browser.cdp_url) as cdp:
        cdp.send_frame(b'{"id":1,"method":"Browser.close"}')
        wait_until(lambda: browser.service()["status"] == "failed")
    assert browser.refusal("computer_screenshot")["message"].endswith("exited with status 0")
