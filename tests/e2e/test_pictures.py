"""A picture shows the page that the call before it loaded, or says that nothing was painted."""

import base64
import itertools
import re
import time

import pytest

from harness import MockServer
from harness.browser import Picture
from harness.computers import KINDS, Computer

COLOURS = (f"{number:06x}" for number in itertools.count(0x204060, 0x010203))
BUSY = "data:text/html,<script>for(;;);</script>"


def page(request):
    """/?FIRST-NEXT is a link in the first colour, to a page in the next. That page is slow."""
    colour, _, following = request.path.partition("?")[2].partition("-")
    if not following:
        time.sleep(0.2)
    return f"""<a href="/?{following}" style="position: fixed; inset: 0; background: #{colour}"
        aria-label=next></a>"""


@pytest.fixture(scope="module")
def site():
    with MockServer({"/": page}) as server:
        yield server


@pytest.fixture(scope="module", params=KINDS)
def computer(request, module_hutch, site):
    """With `first`, the picture that was taken straight after its start."""
    kind, options = request.param, ["--session-id", request.param, "--size", "800x600"]
    module_hutch.start(kind, "--host-port", site.port)
    if kind == "desktop":
        module_hutch.run(*KINDS[kind], *options)
    start = KINDS["live" if kind == "desktop" else kind]
    module_hutch.run(*start, *options, "--url", f"{site.url}/?102030-0")
    computer = Computer(module_hutch, kind)
    computer.first = shown(computer)
    yield computer
    module_hutch.run("rm", kind)


def colour_of(result):
    assert "painted" not in result["image"], result["image"]["detail"]
    return Picture(base64.b64decode(result["image"]["data"])).colour


def shown(computer):
    return colour_of(computer.call("computer_screenshot"))


def test_after_the_start(computer):
    assert computer.first == "102030"


def test_after_navigating(computer, site):
    for first, second in zip(itertools.islice(COLOURS, 2), COLOURS, strict=False):
        computer.call("browser_navigate", url=f"{site.url}/?{first}-0")
        assert shown(computer) == first
        url = f"http://localhost:{site.port}/?{second}-0"
        assert colour_of(computer.call("browser_navigate", url=url, screenshot=True)) == second
        computer.call("browser_navigate", to="back")
        assert shown(computer) == first


def test_after_opening_selecting_and_closing_a_tab(computer, site):
    first, second = itertools.islice(COLOURS, 2)
    computer.call("browser_navigate", url=f"{site.url}/?{first}-0")
    old, new = computer.call("browser_tabs", action="new", url=f"{site.url}/?{second}-0")["tabs"]
    assert shown(computer) == second
    for tab, colour in [(old, first), (new, second)] * 10:
        computer.call("browser_tabs", action="select", id=tab["id"])
        assert shown(computer) == colour
    computer.call("browser_tabs", action="close", id=new["id"])
    assert shown(computer) == first


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("tool", ["browser_click", "computer_click"])
def test_after_a_click_that_navigates(computer, site, tool, together):
    first, second = itertools.islice(COLOURS, 2)
    computer.call("browser_navigate", url=f"{site.url}/?{first}-{second}")
    target = {"x": 300, "y": 400}
    if tool == "browser_click":
        target = {"ref": re.search(r"ref=(\w+)", computer.call("browser_read")["text"])[1]}
    result = computer.call(tool, **target, screenshot=together)
    assert (colour_of(result) if together else shown(computer)) == second


def test_a_busy_page_is_said_to_have_painted_nothing(computer, tmp_path):
    computer.call("browser_tabs", action="new")
    computer.evaluate(
        "document.body.style.background = 'red'; void setTimeout(() => { for (;;); })"
    )
    result = computer.hutch.run("screenshot", computer.name, "-o", tmp_path / "busy.png")
    assert "nothing was painted" in result.stderr
    computer.call("browser_tabs", action="close")
    assert shown(computer)


def test_no_tab_is_said_on_every_interface_and_the_file_is_replaced_whole(hutch, tmp_path):
    hutch.run("browser", "start", "--session-id", "web")
    web = Computer(hutch, "web")
    image = web.call("browser_tabs", action="close", screenshot=True)["image"]
    assert (image["painted"], "no tab is open" in image["detail"]) == (False, True)
    call = (
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"computer_screenshot"}}\n'
    )
    assert "nothing was painted" in hutch.run("mcp", "web", input=call).stdout

    file, link = tmp_path / "old.png", tmp_path / "link.png"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)
    with file.open() as reader:
        assert hutch.json("screenshot", "web", "-o", link)["painted"] is False
        assert reader.read() == "old"
    assert (Picture(file.read_bytes()).colour, file.stat().st_mode & 0o777) == ("ffffff", 0o640)
    hutch.run("screenshot", "web", "-o", tmp_path / "a.JPG")
    assert (tmp_path / "a.JPG").read_bytes()[:2] == b"\xff\xd8"
    assert "quality" in web.refusal("computer_screenshot", quality=50)["message"]
