"""Pointer and keyboard input, as a page receives it on each kind of computer."""

import base64
import contextlib
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest

from harness import MockServer, wait_until
from harness.browser import Cdp, Picture
from harness.computers import HEADLESS, KINDS, running

SIZE = (800, 600)
# Places in pages/input.html.
FIELD, SOURCE, TARGET, OPENER = (100, 50), (100, 150), (300, 150), (300, 50)
BLANK, FAR = (50, 250), (350, 300)

ASCII = "".join(map(chr, range(32, 127)))
TEXTS = {
    "cjk": "".join(chr(0x4E00 + 37 * i) for i in range(500)),
    "capitals": "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝŠŽŁİ àÀéÉ E\u0301",
    "emoji": "👩‍👩‍👧‍👦 🏳️‍🌈 👍🏽 🇯🇵 1️⃣",
    "ascii": ASCII,
}

headless = pytest.mark.parametrize("computer", HEADLESS, indirect=True)


class Page:
    """pages/input.html in the active tab. On a display, input arrives after its call returns."""

    def __init__(self, computer):
        self.computer = computer
        middle = (SIZE[0] // 2, SIZE[1] // 2)

        def move_seen():
            for x in (middle[0] - 1, middle[0]):
                computer.call("computer_pointer_move", x=x, y=middle[1])
            moves = self.events("mousemove", "x", "y")[-2:]
            return len(moves) == 2 and moves[1][0] - moves[0][0] == 1 and moves[1]

        x, y = wait_until(move_seen, "the pointer to reach the page")
        self.corner = (middle[0] - x, middle[1] - y)

    def at(self, place):
        return {"x": self.corner[0] + place[0], "y": self.corner[1] + place[1]}

    def path(self, *places):
        return [list(self.at(place).values()) for place in places]

    def focus(self):
        self.computer.call("computer_click", **self.at(FIELD))
        self.expect("mouseup", ["x", "y"], [FIELD])
        self.computer.evaluate("events.length = 0")

    def events(self, types, *members):
        events = self.computer.evaluate("events")
        chosen = [event for event in events if event["type"] in types.split()]
        return [tuple(event.get(member) for member in members) for event in chosen]

    def expect(self, types, members, expected):
        settles(lambda: self.events(types, *members), expected)

    def expect_text(self, text):
        settles(lambda: self.computer.evaluate("field.value"), text)

    def expect_nothing_held(self):
        self.computer.evaluate("events.length = 0")
        self.computer.call("computer_pointer_move", **self.at((400, 220)))
        self.computer.call("computer_key", keys="z")
        settles(lambda: self.events("mousemove", "buttons", "held")[-1:], [(0, "")])
        self.expect("keydown keyup", ["key", "held"], [("z", "")] * 2)


def settles(observe, expected):
    with contextlib.suppress(AssertionError):
        wait_until(lambda: observe() == expected)
        return
    assert observe() == expected


def picture(computer):
    seen = Picture(base64.b64decode(computer.call("computer_screenshot")["image"]["data"]))
    return seen.size, seen.colour


def begin(computer, tool, **arguments):
    return computer.hutch.popen("call", computer.name, tool, json.dumps(arguments))


@pytest.fixture(scope="module")
def site():
    with MockServer({"/input": (Path(__file__).parent / "pages/input.html").read_text()}) as server:
        yield server


@pytest.fixture(scope="module", params=KINDS)
def computer(request, module_hutch, site):
    options = ("--size", "{}x{}".format(*SIZE), "--host-port", site.port)
    with running(module_hutch, request.param, *options) as started:
        yield started


@pytest.fixture
def page(computer, site):
    computer.reset_tabs()
    computer.call("browser_navigate", url=f"{site.url}/input?aa0000")
    yield Page(computer)
    computer.call("computer_keyboard_up")


@contextlib.contextmanager
def busy_processors():
    """Two spinning processes for each processor, up to eight."""
    with contextlib.ExitStack() as stack:
        for _ in range(min(2 * len(os.sched_getaffinity(0)), 8)):
            spinner = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(spinner.kill)
        yield


@pytest.mark.parametrize("load", [contextlib.nullcontext, busy_processors])
def test_text_arrives_exactly(computer, page, load):
    page.focus()
    text = "\n".join(TEXTS.values())
    with load():
        computer.call("computer_type", text=text)
        page.expect_text(text)


def test_ascii_arrives_as_key_presses(computer, page):
    page.focus()
    computer.call("computer_type", text=ASCII + "\n\t")
    expected = [*ASCII, "Enter", "Tab"]
    settles(lambda: [key for (key,) in page.events("keydown", "key") if key != "Shift"], expected)
    settles(lambda: computer.evaluate("document.activeElement.id"), "popper")


def test_key_names(computer, page):
    names = [
        ("Escape", "Escape", "Escape", ""),
        ("esc", "Escape", "Escape", ""),
        ("Return", "Enter", "Enter", ""),
        ("ENTER", "Enter", "Enter", ""),
        ("space", " ", "Space", ""),
        ("BackSpace", "Backspace", "Backspace", ""),
        ("Page_Up", "PageUp", "PageUp", ""),
        ("shift+Left", "ArrowLeft", "ArrowLeft", "Shift"),
        ("ctrl+a", "a", "KeyA", "Control"),
        (["Control", "Shift", "Home"], "Home", "Home", "Control+Shift"),
    ]
    page.focus()
    for keys, *_ in names:
        computer.call("computer_key", keys=keys)

    def pressed():
        events = page.events("keydown", "key", "code", "held")
        return [event for event in events if event[0] not in ("Control", "Shift")]

    settles(pressed, [name[1:] for name in names])


def test_a_shortcut_acts_and_types_nothing(computer, page):
    page.focus()
    computer.call("computer_type", text="old")
    computer.call("computer_key", keys="ctrl+a")
    computer.call("computer_type", text="new")
    page.expect_text("new")


def test_bad_input_is_named_and_does_nothing(computer, page):
    page.focus()
    width, height = SIZE
    for tool, arguments, named in [
        ("key", {"keys": "Escap"}, "Escap"),
        ("key", {"keys": "Control+Shift+Nonesuch"}, "Nonesuch"),
        ("keyboard_down", {"keys": ["Control", "Nonesuch"]}, "Nonesuch"),
        ("click", {"modifiers": ["Shift", "Nonesuch"]}, "Nonesuch"),
        ("click", {"button": "fourth"}, "button"),
        ("scroll", {"direction": "sideways"}, "direction"),
        ("click", {"x": width, "y": 10, "modifiers": ["Shift"]}, str(width)),
        ("pointer_down", {"x": 10, "y": height}, str(height)),
        ("pointer_move", {"x": -1, "y": 10}, "-1"),
        ("drag", {"path": [*page.path(BLANK, FAR), [5000, 10]]}, "5000"),
    ]:
        error = computer.refusal(f"computer_{tool}", **arguments)
        assert error["code"] == "invalid_argument", (tool, arguments)
        assert named in error["message"]
    assert page.events("keydown mousedown wheel", "type") == []
    page.expect_nothing_held()


def test_held_shift_carries_into_everything(computer, page):
    page.focus()
    computer.call("computer_keyboard_down", keys="Shift")
    computer.call("computer_key", keys="a")
    computer.call("computer_type", text="b")
    page.expect_text("AB")
    computer.call("computer_click", **page.at(BLANK), modifiers=["Shift"])
    computer.call("computer_drag", path=page.path(FAR, BLANK))
    computer.call("computer_scroll", direction="down", amount=1)
    computer.call("computer_keyboard_up", keys="Shift")
    carried = [(kind, "Shift") for kind in ("mousedown", "mouseup") * 2 + ("wheel",)]
    page.expect("mousedown mouseup wheel", ["type", "held"], carried)
    page.expect("keyup", ["key", "held"], [("A", "Shift"), ("B", "Shift"), ("Shift", "")])
    assert {held for buttons, held in page.events("mousemove", "buttons", "held") if buttons} == {
        "Shift"
    }
    page.expect_nothing_held()


def test_quick_separate_clicks_stay_separate(computer, page):
    computer.evaluate("counts = []; addEventListener('mousedown', (e) => counts.push(e.detail))")
    for count in (1, 1, 1, 2, 1):
        computer.call("computer_click", **page.at(BLANK), count=count)
    settles(lambda: computer.evaluate("counts"), [1, 1, 1, 1, 2, 1])


def test_html_drag_and_drop(computer, page):
    computer.call("computer_drag", path=page.path(SOURCE, TARGET), modifiers=["Shift"])
    page.expect("drop", ["x", "y", "held"], [(*TARGET, "Shift")])
    page.expect("dragstart drop dragend", ["type"], [("dragstart",), ("drop",), ("dragend",)])
    assert computer.evaluate("target.textContent") == "cargo"
    page.expect_nothing_held()


def test_html_drag_and_drop_in_separate_calls(computer, page):
    computer.call("computer_pointer_down", **page.at(SOURCE))
    for place in [(150, 150), (250, 150), TARGET]:
        computer.call("computer_pointer_move", **page.at(place))
    computer.call("computer_pointer_up")
    settles(lambda: computer.evaluate("target.textContent"), "cargo")


@pytest.mark.parametrize(
    "start, began, ended", [(BLANK, "mousedown", "mouseup"), (SOURCE, "dragstart", "dragend")]
)
def test_a_client_killed_in_mid_drag_leaves_nothing_held(computer, page, start, began, ended):
    path = page.path(start, (start[0] + 40, start[1]), *[FAR, BLANK] * 30)
    client = begin(computer, "computer_drag", path=path, duration_ms=60000, modifiers=["Shift"])
    page.expect(began, ["type"], [(began,)])
    client.kill()
    page.expect(ended, ["type"], [(ended,)])
    # On a display, Chromium keeps keys from the page until its drag and drop has wound up.
    if computer.name in HEADLESS or began != "dragstart":
        page.expect("keyup", ["key"], [("Shift",)])
    page.expect_nothing_held()


@headless
def test_a_drag_given_up_before_the_page_has_seen_it_begin_spares_the_browser(computer, page, site):
    entered, may_answer = threading.Event(), threading.Event()
    site.routes["/gate"] = lambda _: entered.set() or str(may_answer.wait(30))
    computer.evaluate(
        """addEventListener("dragenter", () => {
            const request = new XMLHttpRequest();
            request.open("GET", "/gate", false);
            request.send();
        }, {once: true})"""
    )
    path = page.path(SOURCE, (SOURCE[0] + 40, SOURCE[1]), *[FAR, BLANK] * 30)
    client = begin(computer, "computer_drag", path=path, duration_ms=60000)
    assert entered.wait(30)
    client.kill()
    client.wait()
    computer.call("browser_tabs")  # The browser has by now got all that the kill led to.
    may_answer.set()
    page.expect("drop dragend", ["type"], [("dragend",)])
    page.expect_nothing_held()


def test_concurrent_calls_take_turns(computer, page):
    page.focus()
    drag = begin(computer, "computer_drag", path=page.path(FIELD, (150, 80)), duration_ms=60000)
    page.expect("mousedown", ["type"], [("mousedown",)])
    letters = "abcd"
    typists = [begin(computer, "computer_type", text=letter * 20) for letter in letters]
    # Looking does not wait its turn, and shows that the typing does.
    picture(computer)
    assert computer.evaluate("field.value") == ""
    drag.kill()
    assert [typist.wait(30) for typist in typists] == [0] * len(letters)
    settles(lambda: len(computer.evaluate("field.value")), 20 * len(letters))
    text = computer.evaluate("field.value")
    assert sorted(text[i : i + 20] for i in range(0, len(text), 20)) == [c * 20 for c in letters]
    assert page.events("mouseup keydown", "type")[0] == ("mouseup",)


def test_calls_run_in_the_order_they_arrive(computer, page):
    """MCP is the client that can send many calls down one connection without waiting."""
    page.focus()
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": "hello", "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
    ]
    for number in range(20):
        for tool, arguments in [("type", {"text": f"{number}é"}), ("key", {"keys": "Enter"})]:
            params = {"name": f"computer_{tool}", "arguments": arguments}
            messages.append({"id": len(messages), "method": "tools/call", "params": params})
    server = computer.hutch.popen("mcp", computer.name, stdin=subprocess.PIPE)
    for message in messages:
        server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
    page.expect_text("".join(f"{number}é\n" for number in range(20)))
    server.stdin.close()
    assert server.wait(30) == 0


@headless
def test_a_background_tab_gets_input_once_selected(computer, page, site):
    (first,) = computer.tabs()
    _, second = computer.call("browser_tabs", action="new", url=f"{site.url}/input?0000aa")["tabs"]
    page.focus()
    computer.call("computer_type", text="second")
    assert picture(computer) == (SIZE, "0000aa")
    computer.call("browser_tabs", action="select", id=first["id"])
    assert picture(computer) == (SIZE, "aa0000")
    page.focus()
    computer.call("computer_type", text="first")
    page.expect_text("first")
    computer.call("browser_tabs", action="close", id=first["id"])
    assert [tab["id"] for tab in computer.tabs()] == [second["id"]]
    page.expect_text("second")


@headless
def test_input_follows_a_popup_and_comes_back(computer, page):
    computer.call("computer_click", **page.at(OPENER))
    settles(lambda: picture(computer), (SIZE, "00aa00"))
    assert computer.evaluate("firstSize") == list(SIZE)
    corner = (SIZE[0] - 1, SIZE[1] - 1)
    computer.call("computer_click", **page.at(corner))
    page.expect("mouseup", ["x", "y"], [corner])
    # The popup is gone before it can confirm this key.
    computer.evaluate("onkeydown = () => close(); 0")
    computer.call("computer_key", keys="Control+q")
    settles(lambda: picture(computer), (SIZE, "aa0000"))
    page.expect_nothing_held()


@headless
def test_a_tab_that_never_paints_blocks_nothing(computer, page):
    with Cdp(computer.cdp_url()) as cdp:
        stuck = cdp.call("Target.createTarget", url="data:text/html,<script>for(;;);</script>")
        click = begin(computer, "computer_click", x=10, y=10, modifiers=["Shift"])
        assert picture(computer) == (SIZE, "ffffff")
        computer.call("browser_tabs", action="close", id=stuck["targetId"])
    assert click.wait(20) in (0, 1)
    settles(lambda: picture(computer), (SIZE, "aa0000"))
    page.expect_nothing_held()


@headless
def test_with_no_tab_input_is_unavailable(computer, page, site):
    computer.call("browser_tabs", action="close")
    try:
        assert picture(computer) == (SIZE, "ffffff")
        for tool, arguments in [
            ("click", {"x": 1, "y": 1}),
            ("type", {"text": "a"}),
            ("keyboard_down", {"keys": "Shift"}),
            ("pointer_down", {}),
            ("scroll", {"direction": "up"}),
        ]:
            assert computer.refusal(f"computer_{tool}", **arguments)["code"] == "unavailable", tool
    finally:
        computer.call("browser_tabs", action="new", url=f"{site.url}/input?aa0000")
    page.expect_nothing_held()
