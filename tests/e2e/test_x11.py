"""The X11 driver on a desktop: a terminal, screenshots, a person's doings, and its own death."""

import base64
import contextlib
import io
import json
import struct

import pytest
from PIL import Image, ImageChops

from harness import wait_until
from harness.computers import Computer
from test_input import TEXTS, busy_processors, settles

SIZE = (803, 601)
KILL_DRIVER = "kill -KILL $(pidof hutch-x11)"


@pytest.fixture(scope="module")
def desktop(module_hutch):
    module_hutch.run("desktop", "start", "--session-id", "x11", "--size", "{}x{}".format(*SIZE))
    return Computer(module_hutch, "x11")


@pytest.fixture(scope="module")
def terminal(desktop):
    """A terminal that fills the screen, and appends what is typed to /tmp/typed."""
    reader = "sh -c 'stty -icanon; cat >>/tmp/typed'"
    command = ("xfce4-terminal", "--disable-server", "--fullscreen", "-T", "reader", "-e", reader)
    desktop.exec(*command, flags=["--detach"])
    focus = "test -e /tmp/typed && xdotool getactivewindow getwindowname; true"
    wait_until(lambda: desktop.sh(focus) == "reader\n", "the terminal", timeout=60)
    return desktop


@pytest.fixture
def typed(terminal):
    terminal.sh(": >/tmp/typed")
    return lambda: terminal.sh("cat /tmp/typed")


def keyboard_map(desktop):
    return desktop.sh("xmodmap -pke")


def held(desktop):
    """The keys and buttons that are down, as the X server has them."""
    states = desktop.sh(
        'for device in keyboard pointer; do xinput query-state "Virtual core XTEST $device"; done'
    )
    return [line.strip() for line in states.splitlines() if line.endswith("=down")]


def begin(desktop, tool, **arguments):
    return desktop.hutch.popen("--json", "call", desktop.name, tool, json.dumps(arguments))


def screenshot(desktop, **arguments):
    image = desktop.call("computer_screenshot", **arguments)["image"]
    picture = Image.open(io.BytesIO(base64.b64decode(image["data"])))
    assert picture.size == (image["width"], image["height"])
    assert Image.MIME[picture.format] == image["mime_type"]
    return picture.convert("RGB")


def difference(one, other):
    assert one.size == other.size
    return max(high for _, high in ImageChops.difference(one, other).getextrema())


def test_screenshots_match_the_screen(desktop):
    def compare():
        whole = screenshot(desktop)
        encoded = desktop.sh("scrot -o /tmp/scrot.png && base64 /tmp/scrot.png")
        truth = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
        part = screenshot(desktop, region=[3, 1, 402, 300])
        half = screenshot(desktop, region=[0, 0, 800, 600], max_width=400)
        return (
            difference(whole, truth),
            difference(part, truth.crop((3, 1, 402, 300))),
            difference(half, truth.crop((0, 0, 800, 600)).reduce(2)) <= 1,
        )

    settles(compare, (0, 0, True))
    whole = screenshot(desktop)
    assert whole.size == SIZE
    assert len(whole.getcolors(1 << 24)) > 20
    coarse = whole.resize((8, 6), Image.BOX)
    for arguments in [{"max_width": 333}, {"format": "jpeg", "quality": 90}]:
        assert difference(screenshot(desktop, **arguments).resize((8, 6), Image.BOX), coarse) < 8


def test_a_screenshot_is_never_stale(terminal):
    before = screenshot(terminal)
    terminal.call("computer_type", text="#" * 200)
    settles(lambda: len(set(screenshot(terminal).crop((400, 0, 600, 60)).getdata())) > 1, True)
    assert difference(screenshot(terminal), before) > 0


def test_text_arrives_exactly_in_a_terminal(terminal, typed):
    before = keyboard_map(terminal)
    text = "\n".join(TEXTS.values())
    with busy_processors():
        terminal.call("computer_type", text=text)
        settles(typed, text)
    assert keyboard_map(terminal) == before


def test_caps_lock_is_ignored_and_kept(terminal, typed):
    terminal.sh("xdotool key Caps_Lock")
    try:
        terminal.call("computer_type", text="aBéÉ")
        terminal.call("computer_key", keys="KP_7")
        terminal.sh("xdotool key 38")  # the keycode of A
        settles(typed, "aBéÉ7A")
    finally:
        terminal.sh("xdotool key Caps_Lock")


def test_the_pointer_is_where_a_person_left_it(desktop):
    desktop.call("computer_pointer_move", x=10, y=300)
    desktop.sh("xdotool mousemove 321 234")
    assert desktop.call("computer_pointer_position") == {"x": 321, "y": 234}


def test_a_killed_driver_lets_go_and_comes_back(terminal, typed):
    terminal.call("computer_keyboard_down", keys="Shift")
    drag = begin(terminal, "computer_drag", path=[[300, 300], [400, 400]], duration_ms=60000)
    settles(lambda: held(terminal), ["key[50]=down", "button[1]=down"])
    terminal.sh(KILL_DRIVER)
    assert drag.wait(20) == 1
    assert json.load(drag.stdout)["error"]["code"] == "computer_failed"
    settles(lambda: held(terminal), [])
    terminal.call("computer_type", text="back")
    settles(typed, "back")


@contextlib.contextmanager
def stopped(desktop, program):
    desktop.sh(f"kill -STOP $(pidof {program})")
    try:
        yield
    finally:
        desktop.sh(f"kill -CONT $(pidof {program})")


def test_a_slow_program_gets_the_right_characters(terminal, typed):
    before = keyboard_map(terminal)
    with stopped(terminal, "xfce4-terminal"):
        typist = begin(terminal, "computer_type", text=TEXTS["cjk"][:60])
        wait_until(lambda: keyboard_map(terminal) != before, "borrowed keycodes")
        assert typist.poll() is None
    assert typist.wait(30) == 0
    settles(typed, TEXTS["cjk"][:60])


def test_a_killed_driver_leaves_the_map_unchanged(terminal):
    before = keyboard_map(terminal)
    with stopped(terminal, "xfce4-terminal"):
        typist = begin(terminal, "computer_type", text=TEXTS["cjk"])
        wait_until(lambda: keyboard_map(terminal) != before, "borrowed keycodes")
        terminal.sh(KILL_DRIVER)
        assert typist.wait(20) == 1
    settles(lambda: keyboard_map(terminal), before)


@pytest.mark.parametrize(
    "answer, complaint",
    [
        (struct.pack("<6I", 0, 1 << 31, *SIZE, 0, 0), "broke the protocol"),
        (struct.pack("<6I", 0, 0, 0, 0, 0, 0), "broke the protocol"),
        (struct.pack("<6I", 0, 4, *SIZE, 0, 0) + b"junk", "damaged picture"),
    ],
    ids=["huge", "no screen", "no picture"],
)
def test_a_bad_answer_fails_only_its_call(desktop, answer, complaint):
    screenshot(desktop)
    driver = desktop.sh("pidof hutch-x11").strip()
    # While Xvnc is stopped the driver cannot answer, so these bytes are taken for its answer.
    with stopped(desktop, "Xtigervnc"):
        bytes_read = f"grep rchar /proc/{driver}/io"
        before = desktop.sh(bytes_read)
        call = begin(desktop, "computer_screenshot")
        wait_until(lambda: desktop.sh(bytes_read) != before, "the request")
        encoded = base64.b64encode(answer).decode()
        desktop.sh(f'echo "$1" | base64 -d >/proc/{driver}/fd/1', encoded)
        assert call.wait(20) == 1
    assert complaint in json.load(call.stdout)["error"]["message"]
    wait_until(lambda: desktop.sh(f"test -e /proc/{driver} || echo gone"), "the driver to be ended")
    assert screenshot(desktop).size == SIZE
