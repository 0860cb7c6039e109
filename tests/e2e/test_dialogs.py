"""Alerts, confirms, prompts and leaving a page, on both engines."""

import os
import signal

import pytest

from harness import MockServer, processes, wait_until
from harness.browser import Cdp

ROUTES = {
    "/": "<title>Home</title><body style='height: 100vh'>",
    "/alert": "<script>console.log('before'); alert('early')</script>",
    "/framed": "<script>document.write(`<iframe src=//localhost:${location.port}/alert>`)</script>",
}


@pytest.fixture(scope="module")
def site():
    with MockServer(ROUTES) as server:
        yield server


@pytest.fixture
def browser(engine_browser, site):
    """With a fresh tab, beside the first."""
    for tab in engine_browser.call("browser_tabs")["tabs"][1:]:
        engine_browser.call("browser_tabs", action="close", id=tab["id"])
    engine_browser.call("browser_tabs", action="new", url=site.url)
    return engine_browser


def value(browser, expression):
    return browser.call("browser_evaluate", expression=expression)["value"]


def open_dialog(browser, expression):
    assert browser.refusal("browser_evaluate", expression=expression)["code"] == "dialog_open"


def test_an_open_dialog_refuses_only_what_it_would_block(browser, site):
    assert browser.refusal("browser_dialog", accept=True)["code"] == "not_found"
    open_dialog(browser, "answer = confirm('Sure?')")
    for tool, arguments in {
        "computer_screenshot": {},
        "computer_click": {"x": 1, "y": 1},
        "browser_navigate": {"url": site.url},
        "browser_evaluate": {"expression": "1"},
    }.items():
        error = browser.refusal(tool, **arguments)
        assert (error["code"], error["message"]) == (
            "dialog_open",
            'a dialog is open (confirm): "Sure?"',
        )
        assert "browser_dialog" in error["hint"]
    for tool in ("browser_tabs", "browser_console", "browser_downloads"):
        assert browser.call(tool)["dialog"]["message"] == "Sure?"
    assert "image" not in browser.call("computer_wait", ms=1)
    assert browser.call("browser_dialog", accept=False) == {}
    assert value(browser, "answer") is False


def test_one_prompt_after_another(browser):
    open_dialog(browser, "answers = [prompt('1', 'one'), prompt('2', 'two'), prompt('3')]")
    result = browser.call("browser_dialog", accept=True, screenshot=True)
    assert result == {"dialog": {"type": "prompt", "message": "2", "default": "two"}}
    browser.call("browser_dialog", accept=True, text="é")
    browser.call("browser_dialog", accept=False)
    assert value(browser, "answers") == ["one", "é", None]


@pytest.mark.parametrize("event", ["mousedown", "click"])
def test_the_click_that_opens_one_succeeds_and_holds_nothing(browser, event):
    value(browser, f"on{event} = () => alert('hi'); 0")
    result = browser.call("computer_click", x=50, y=50, modifiers=["shift"], screenshot=True)
    assert result["dialog"] == {"type": "alert", "message": "hi", "default": ""}
    assert "image" not in result
    browser.call("browser_dialog", accept=True)
    value(browser, "onmousemove = e => held = [e.buttons, e.shiftKey]; 0")
    browser.call("computer_pointer_move", x=70, y=70)
    assert value(browser, "held") == [0, False]


@pytest.mark.parametrize("path", ["/alert", "/framed"])
def test_a_dialog_during_a_load(browser, site, path):
    result = browser.call("browser_navigate", url=site.url + path)
    assert (result["url"], result["dialog"]["message"]) == (site.url + path, "early")
    browser.call("browser_dialog", accept=True)
    assert value(browser, "location.pathname") == path
    assert "before" in [message["text"] for message in browser.call("browser_console")["messages"]]


def test_a_page_that_asks_before_it_is_left(browser, site):
    value(browser, "onbeforeunload = e => e.preventDefault(); 0")
    for accept, search in ((False, ""), (True, "?next")):
        result = browser.call("browser_navigate", url=f"{site.url}/?next")
        assert result["dialog"]["type"] == "beforeunload"
        browser.call("browser_dialog", accept=accept)
        assert value(browser, "location.search") == search


def test_another_client_answers(browser):
    tab = browser.call("browser_tabs")["tabs"][-1]
    with Cdp(browser.cdp_url) as cdp:
        session = cdp.call("Target.attachToTarget", targetId=tab["id"], flatten=True)["sessionId"]
        cdp.call("Page.enable", session)
        open_dialog(browser, "answer = confirm('?')")
        cdp.call("Page.handleJavaScriptDialog", session, accept=True)
    wait_until(lambda: "dialog" not in browser.call("browser_tabs"), "the dialog to close")
    assert value(browser, "answer") is True


def test_a_dialog_in_another_tab_blocks_nothing(browser, site):
    assert browser.call("browser_tabs", action="new", url=f"{site.url}/alert")["dialog"]
    assert "dialog" not in browser.call("browser_tabs", action="new", url=site.url)
    assert value(browser, "document.title") == "Home"


def test_a_dialog_in_a_popup(browser):
    value(browser, "setTimeout(() => open('/alert'), 50)")
    wait_until(lambda: "dialog" in browser.call("browser_tabs"), "the dialog")
    browser.call("browser_dialog", accept=True)
    assert value(browser, "location.pathname") == "/alert"


def test_closing_a_tab_ends_a_dialog_from_before_a_keeper_restart(browser, site):
    open_dialog(browser, "answer = confirm('Still there?')")
    keeper = browser.status()["keeper_pid"]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: not processes.alive(keeper), "the keeper to die")
    browser.call("browser_tabs", action="close")
    browser.call("browser_navigate", url=site.url)
    assert value(browser, "document.title") == "Home"
