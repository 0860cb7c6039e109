"""computer_action, with the action objects of Anthropic's and OpenAI's models."""

import pytest

from harness import MockServer

PAGE = """<!doctype html><body style="margin: 0; height: 5000px; width: 5000px">
<style>body > * { position: absolute; top: 0; width: 100px; height: 100px; margin: 0 }</style>
<textarea id=field style="left: 0"></textarea>
<div id=source draggable=true style="left: 200px; background: red"></div>
<div id=target style="left: 400px; background: blue"></div>
<script>
  seen = [];
  for (const type of ["mousedown", "mouseup", "dblclick", "keydown", "keyup"])
    addEventListener(type, (e) => seen.push(
      [type, e.key ?? [e.clientX, e.clientY, e.button, e.detail].join(), e.shiftKey, e.timeStamp]));
  oncontextmenu = (e) => e.preventDefault();
  source.ondragstart = (e) => e.dataTransfer.setData("text/plain", "parcel");
  target.ondragover = (e) => e.preventDefault();
  target.ondrop = (e) => { target.title = e.dataTransfer.getData("text/plain") };
</script>"""


@pytest.fixture(scope="module")
def site():
    with MockServer({"/": PAGE}) as server:
        yield server


@pytest.fixture
def browser(engine_browser, site):
    engine_browser.reset_tabs()
    # Loading the same URL again would keep its scroll position.
    engine_browser.call("browser_navigate", url="about:blank")
    engine_browser.call("browser_navigate", url=site.url)
    return engine_browser


def act(browser, **action):
    return browser.call("computer_action", action=action)


def value(browser, expression):
    return browser.call("browser_evaluate", expression=expression)["value"]


def seen(browser, kind):
    return [tuple(event[1:3]) for event in value(browser, "seen") if event[0] == kind]


def test_anthropic_clicks(browser):
    act(browser, action="left_click", coordinate=[10, 200], text="shift")
    act(browser, action="right_click", coordinate=[20, 200], text=None)
    act(browser, action="mouse_move", coordinate=[30, 200])
    act(browser, action="triple_click")
    act(browser, action="middle_click", coordinate=[40, 200])
    assert seen(browser, "mousedown") == [
        ("10,200,0,1", True),
        ("20,200,2,1", False),
        *((f"30,200,0,{count}", False) for count in (1, 2, 3)),
        ("40,200,1,1", False),
    ]
    assert act(browser, action="cursor_position") == {"x": 40, "y": 200}


def test_anthropic_keys(browser):
    act(browser, action="left_click", coordinate=[50, 50])
    act(browser, action="type", text="gone")
    act(browser, action="key", text="ctrl+a")
    act(browser, action="type", text="Née 日本\r\n👩‍💻!xx")
    act(browser, action="key", text="BackSpace", repeat=2)
    assert value(browser, "field.value") == "Née 日本\n👩‍💻!"
    act(browser, action="hold_key", text="F8", duration=0.1)
    down, up = value(browser, "seen")[-2:]
    assert (down[:2], up[:2]) == (["keydown", "F8"], ["keyup", "F8"])
    assert up[3] - down[3] >= 90


@pytest.mark.parametrize(
    "actions",
    [
        [{"action": "left_click_drag", "start_coordinate": [250, 50], "coordinate": [450, 50]}],
        [{"type": "drag", "path": [{"x": 250, "y": 50}, {"x": 450, "y": 50}], "keys": None}],
        [
            {"action": "mouse_move", "coordinate": [250, 50]},
            {"action": "left_mouse_down"},
            {"action": "mouse_move", "coordinate": [450, 50]},
            {"action": "left_mouse_up"},
        ],
    ],
    ids=["anthropic", "openai", "step by step"],
)
@pytest.mark.parametrize("batched", [False, True])
def test_drag_and_drop(browser, actions, batched):
    for action in [{"actions": actions}] if batched else actions:
        act(browser, **action)
    assert value(browser, "target.title") == "parcel"


def test_scrolls_by_notches_and_by_pixels(browser):
    act(browser, action="scroll", coordinate=[300, 300], scroll_direction="down", scroll_amount=2)
    assert value(browser, "[scrollX, scrollY]") == [0, 240]
    act(browser, type="scroll", x=300, y=300, scroll_x=0, scroll_y=-33)
    assert value(browser, "[scrollX, scrollY]") == [0, 207]
    act(browser, type="scroll", x=300, y=300, scroll_x=70, scroll_y=50)
    assert value(browser, "[scrollX, scrollY]") == [70, 257]


def test_openai_call_with_a_batch(browser):
    result = act(
        browser,
        type="computer_call",
        call_id="call_1",
        pending_safety_checks=[],
        actions=[
            {"type": "click", "button": "wheel", "x": 10, "y": 200, "keys": ["SHIFT"]},
            {"type": "move", "x": 5, "y": 5},
            {"type": "double_click", "x": 50, "y": 50, "keys": None},
            {"type": "type", "text": "old"},
            {"type": "keypress", "keys": ["CTRL", "A"]},
            {"type": "type", "text": "new"},
            {"type": "screenshot"},
        ],
    )
    assert seen(browser, "mousedown")[0] == ("10,200,1,1", True)
    assert seen(browser, "dblclick") == [("50,50,0,2", False)]
    assert value(browser, "field.value") == "new"
    assert (result["image"]["width"], result["image"]["height"]) == (800, 600)


def test_whole_calls_and_zoom(browser):
    click = {"type": "click", "button": "left", "x": 1, "y": 200}
    act(browser, type="computer_call", action=click)
    act(
        browser,
        type="tool_use",
        name="computer",
        input={"action": "left_click", "coordinate": [2, 200]},
    )
    act(
        browser,
        type="tool_use",
        toolset_name="computer",
        name="left_click",
        input={"coordinate": [3, 200]},
    )
    assert [where for where, _ in seen(browser, "mousedown")] == [f"{x},200,0,1" for x in (1, 2, 3)]
    image = act(browser, action="zoom", region=[200, 0, 300, 50])["image"]
    assert (image["width"], image["height"]) == (100, 50)


def test_a_bad_action_stops_its_whole_batch(browser):
    good = {"type": "click", "button": "left", "x": 1, "y": 200}
    for bad, named in [
        ({"type": "juggle"}, "juggle"),
        ({"type": "keypress", "keys": ["CTRL", "NOPE"]}, "NOPE"),
        ({"type": "click", "button": "left", "x": 800, "y": 0}, "off the screen"),
    ]:
        error = browser.refusal("computer_action", action={"actions": [good, bad]})
        assert error["code"] == "invalid_argument"
        assert "actions[1]" in error["message"]
        assert named in error["message"]
    assert value(browser, "seen") == []
