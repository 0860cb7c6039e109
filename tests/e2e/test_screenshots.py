"""computer_screenshot, frames, and the screenshot that goes with an action."""

import base64
import io
import time

import pytest
from PIL import Image

from harness import MockServer

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)

PAGE = """<!doctype html><body style="margin: 0; height: 5000px; width: 5000px">
<style>body > * { position: absolute; width: 100px; height: 100px; background: #f00 }</style>
<div style="left: 200px; top: 100px" onclick="this.style.background = '#0f0'"></div>
<div style="left: 700px; top: 1100px; background: #00f"></div>
<a style="left: 0; top: 0" href=/slow></a>
<a style="left: 0; top: 200px" href=/slow target=_blank></a>
<script>onclick = (e) => { clicked = [e.clientX, e.clientY] }</script>"""


def slow(_request):
    time.sleep(0.3)  # a site that takes longer than a capture
    return "<body style='background: #00f'>"


@pytest.fixture(scope="module")
def site():
    with MockServer({"/": PAGE, "/slow": slow}) as server:
        yield server


@pytest.fixture
def browser(engine_browser, site):
    engine_browser.reset_tabs()
    # Loading the same URL again would keep its scroll position.
    engine_browser.call("browser_navigate", url="about:blank")
    engine_browser.call("browser_navigate", url=site.url)
    return engine_browser


def decode(result):
    """The picture of a result, which must be what the result says that it is."""
    image = result["image"]
    picture = Image.open(io.BytesIO(base64.b64decode(image["data"])))
    assert picture.get_format_mimetype() == image["mime_type"]
    assert picture.size == (image["width"], image["height"])
    return picture.convert("RGB")


def shoot(browser, **arguments):
    return decode(browser.call("computer_screenshot", **arguments))


def colours(picture):
    return {colour for _, colour in picture.getcolors(1 << 24)}


def value(browser, expression):
    return browser.call("browser_evaluate", expression=expression)["value"]


def test_sizes_and_formats(browser):
    for arguments, size in [
        ({"max_width": 4000}, (800, 600)),
        ({"max_width": 333}, (333, 250)),
        ({"region": [1, 2, 778, 335], "max_width": 100}, (100, 43)),
        ({"region": [799, 599, 800, 600]}, (1, 1)),
        ({"format": "jpeg", "max_width": 400}, (400, 300)),
    ]:
        assert shoot(browser, **arguments).size == size
    rough, fine = (browser.call("computer_screenshot", format="jpeg", quality=q) for q in (5, 100))
    assert fine["image"]["mime_type"] == "image/jpeg"
    assert len(rough["image"]["data"]) < len(fine["image"]["data"])
    assert decode(fine).getpixel((250, 150)) == pytest.approx(RED, abs=4)


def test_a_scrolled_page_is_shown_as_it_is_and_left_so(browser):
    value(browser, "scrollTo(500, 1000), onresize = () => { window.resized = true }, 0")
    assert colours(shoot(browser, region=[200, 100, 300, 200])) == {BLUE}
    half = shoot(browser, max_width=400)
    assert (half.getpixel((125, 75)), half.getpixel((50, 25))) == (BLUE, WHITE)
    assert shoot(browser).getpixel((250, 150)) == BLUE
    state = value(browser, "[scrollX, scrollY, innerWidth, innerHeight, 'resized' in window]")
    assert state == [500, 1000, 800, 600, False]


def test_a_frame_maps_points_back(browser):
    result = browser.call("computer_screenshot", region=[100, 50, 500, 350], max_width=200)
    frame_id = result["image"]["frame_id"]
    assert colours(shoot(browser, region=[50, 25, 100, 75], frame_id=frame_id)) == {RED}
    browser.call("computer_click", x=75, y=50, frame_id=frame_id)
    assert value(browser, "clicked") == [250, 150]
    assert browser.call("computer_pointer_position", frame_id=frame_id) == {"x": 75, "y": 50}
    for tool, arguments, named in [
        ("computer_click", {"x": 200, "y": 0, "frame_id": frame_id}, "x=200"),
        ("computer_click", {"x": 1, "y": 1, "frame_id": "latest"}, "frame_id"),
        ("computer_screenshot", {"region": [0, 0, 801, 10]}, "region"),
        ("computer_screenshot", {"region": [10, 10, 10, 20]}, "region"),
    ]:
        error = browser.refusal(tool, **arguments)
        assert (error["code"], named in error["message"]) == ("invalid_argument", True)


@pytest.mark.parametrize(
    ("x", "y", "colour"),
    [(250, 150, GREEN), (50, 50, BLUE), (50, 250, BLUE)],
    ids=["script", "link", "popup"],
)
def test_an_action_shows_its_effect(browser, x, y, colour):
    result = browser.call("computer_click", x=x, y=y, screenshot=True)
    assert decode(result).getpixel((250, 150)) == colour


def test_a_failed_capture_does_not_fail_its_action(browser):
    browser.hutch.run(
        "call", browser.name, "browser_navigate", '{"url": "chrome://crash"}', status=None
    )
    result = browser.call("computer_wait", ms=0, screenshot=True)
    assert "image" not in result
    assert "crashed" in result["screenshot_error"]["message"]


def test_with_no_tab_every_format_is_white(browser):
    assert browser.call("browser_tabs", action="close")["tabs"] == []
    for arguments in [{"format": "jpeg"}, {"format": "jpeg", "max_width": 17}, {"max_width": 99}]:
        assert colours(shoot(browser, **arguments)) == {WHITE}
    assert browser.refusal("computer_click", x=1, y=1)["code"] == "unavailable"
