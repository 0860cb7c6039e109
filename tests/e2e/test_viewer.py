"""The viewer's page, driven by a real browser as a person would."""

import time
from urllib.parse import parse_qs

import pytest

from harness import Response, wait_until
from harness.browser import Browser
from harness.person import Viewer, Wire, own_browser

# A field fills the window, so that any click in the middle of the screen lands in it.
PAD = (
    "data:text/html,<textarea style='position:fixed;inset:0;width:100vw;background:rgb(0,128,255)'"
    " onpaste=\"style.background='rgb(255,128,0)'\">"
)
MIDDLE = 400, 400
UNICODE = "日本語 é 👩‍👩‍👧 ✓"


@pytest.fixture(scope="module")
def person(module_hutch):
    with own_browser() as remote:
        yield remote


@pytest.fixture(scope="module")
def shared_browser(module_hutch):
    return Browser(module_hutch, "shared", "--live", "--size", "800x600")


@pytest.fixture
def live(shared_browser):
    shared_browser.hutch.run("control", "shared", "agent")
    shared_browser.reset_tabs()
    shared_browser.call("browser_navigate", url=PAD)
    return shared_browser


@pytest.fixture
def viewers(person):
    opened = []

    def open_viewer(url, context="{}"):
        opened.append(Viewer(person, context))
        return opened[-1].open(url) if url else opened[-1]

    yield open_viewer
    for viewer in opened:
        viewer.close()


def await_pad(viewer, colour=(0, 128, 255)):
    def shows():
        # The pointer may be drawn in the middle.
        return viewer.colour(600, 500) == pytest.approx(list(colour), abs=20)

    wait_until(shows, "the page to show in the viewer")


def await_paste(viewer):
    """A hand-back would take the text away from a paste that is still under way."""
    await_pad(viewer, (255, 128, 0))


def pad_text(browser):
    expression = "document.querySelector('textarea').value"
    return browser.call("browser_evaluate", expression=expression)["value"]


def hand_back(viewer):
    viewer.press_button("Hand back")
    viewer.await_caption("The agent has control")


def test_a_person_logs_in_and_the_agent_uses_the_login(hutch, http_server, viewers):
    def login(request):
        if parse_qs(request.body.decode()) != {"password": ["Hunter2!"]}:
            return Response("wrong", status=403)
        return Response("welcome", headers={"Set-Cookie": "session=alice"})

    field = "<input name=password type=password style='width:100vw;height:95vh'>"
    form = f"<form method=post action=/login>{field}"
    site = http_server(
        {"/": form, "/login": login, "/me": lambda r: r.headers.get("Cookie", "nobody")}
    )
    browser = Browser(
        hutch, "web", "--live", "--size", "800x600", "--host-port", site.port, "--url", site.url
    )
    viewer = viewers(browser.service()["viewer_url"])
    viewer.await_caption("The agent has control")
    viewer.take_over()
    assert browser.status()["control"] == "human"
    for tool in "computer_screenshot", "browser_read":
        assert browser.refusal(tool)["code"] == "human_has_control"

    viewer.click(*MIDDLE)
    viewer.run("await page.keyboard.type('Hunter2!\\n')")
    wait_until(lambda: any(request.path == "/login" for request in site.requests), "the login")
    hand_back(viewer)
    browser.call("browser_navigate", url=f"{site.url}/me")
    assert "session=alice" in browser.call("browser_read", format="text")["text"]


def test_three_viewers_see_the_screen_and_the_last_to_take_it_drives(live, viewers):
    links = live.service()
    first, second, watcher = (
        viewers(links[key]) for key in ("viewer_url", "viewer_url", "watch_url")
    )
    for viewer in first, second, watcher:
        await_pad(viewer)
    assert not {"Take over", "Hand back", "Clipboard"} & set(watcher.buttons())

    first.take_over()
    second.take_over()
    first.await_caption("Another person has control")
    for viewer, text in (first, "no"), (watcher, "never"), (second, "yes"):
        viewer.click(*MIDDLE)
        viewer.run("await page.keyboard.type(text)", text=text)
    hand_back(second)
    wait_until(lambda: pad_text(live) == "yes", "the driver's keys alone")


def test_unicode_crosses_the_clipboard_both_ways(live, viewers):
    viewer = viewers(
        live.service()["viewer_url"], "{permissions: ['clipboard-read', 'clipboard-write']}"
    )
    viewer.take_over()
    viewer.click(*MIDDLE)
    viewer.run(
        "await page.evaluate(text => navigator.clipboard.writeText(text), text)", text=UNICODE
    )
    viewer.run("await page.keyboard.press('Control+v')")
    await_paste(viewer)
    hand_back(viewer)
    wait_until(lambda: pad_text(live) == UNICODE, "one Ctrl+V to paste")

    live.call("computer_type", text="🎉字")
    viewer.take_over()
    viewer.run("await page.keyboard.press('Control+a'); await page.keyboard.press('Control+c')")
    wait_until(
        lambda: (
            viewer.run("return page.evaluate(() => navigator.clipboard.readText())")
            == UNICODE + "🎉字"
        ),
        "the copy to reach the person's clipboard",
    )


@pytest.mark.parametrize(
    ("platform", "key"), [("Win32", "v"), ("Linux x86_64", "м"), ("MacIntel", "v")]
)
def test_a_quick_paste_works_from_any_keyboard(live, viewers, platform, key):
    viewer = viewers(live.service()["viewer_url"])
    viewer.take_over()
    viewer.click(*MIDDLE)
    viewer.run(
        """await page.evaluate(([platform, key]) => {
            Object.defineProperty(navigator, 'platform', {value: platform});
            const canvas = document.querySelector('canvas'), clipboardData = new DataTransfer();
            const [name, flag] =
                platform === 'MacIntel' ? ['Meta', 'metaKey'] : ['Control', 'ctrlKey'];
            const send = (type, key, code) => canvas.dispatchEvent(new KeyboardEvent(
                type, {key, code, location: +(key === name), [flag]: true, cancelable: true}));
            clipboardData.setData('text/plain', platform);
            send('keydown', name, name + 'Left');
            if (send('keydown', key, 'KeyV'))
                document.dispatchEvent(new ClipboardEvent('paste', {clipboardData}));
            send('keyup', key, 'KeyV');
            send('keyup', name, name + 'Left');
        }, [platform, key]);
        await page.keyboard.type('!')""",
        platform=platform,
        key=key,
    )
    await_paste(viewer)
    hand_back(viewer)
    wait_until(lambda: pad_text(live).endswith("!"), "the key after the paste")
    assert pad_text(live) == platform + "!"


def test_the_viewer_outlasts_a_still_screen_and_an_outage(live, viewers):
    live.call("browser_navigate", url="data:text/html,<body bgcolor=0080ff>")
    with Wire(live.service()["viewer_url"]) as wire:
        viewer = viewers(wire.url)
        await_pad(viewer)
        viewer.take_over()
        quiet_since = time.monotonic() + 3
        wait_until(
            lambda: len(wire.websockets) == 2 and min(wire.websockets.values()) > quiet_since,
            "both connections to be kept alive",
            timeout=30,
        )

        wire.cut = True
        viewer.await_caption("Not connected")
        wait_until(lambda: wire.refused >= 4, "several attempts to reconnect")
        assert live.status()["control"] == "human"
        wire.cut = False
        viewer.await_caption("You have control")
        viewer.await_screen()
        await_pad(viewer)


def test_the_viewer_keeps_control_through_a_keeper_restart(live, viewers):
    viewer = viewers(live.service()["viewer_url"])
    viewer.take_over()
    viewer.run("await view.evaluate(() => document.querySelector('canvas').id = 'old')")
    live.kill_keeper()
    viewer.run("await view.waitForSelector('#old', {state: 'detached'})")
    viewer.await_screen()
    viewer.await_caption("You have control")
    assert live.refusal("computer_screenshot")["code"] == "human_has_control"


def test_a_query_cannot_lead_the_viewer_elsewhere(live, viewers, http_server):
    elsewhere = http_server({})
    url = live.service()["viewer_url"]
    viewer = viewers(None)
    viewer.run("state.seen = []; page.on('websocket', socket => state.seen.push(socket.url()))")
    viewer.open(f"{url}?host=127.0.0.1&port={elsewhere.port}&path=x&url={elsewhere.url}")
    sockets = viewer.run("return state.seen")
    assert len(sockets) == 2 and all(
        socket.startswith(url.replace("http", "ws", 1)) for socket in sockets
    )
    assert not elsewhere.requests


def test_the_viewer_works_in_an_allowed_iframe_without_storage(hutch, viewers, http_server):
    allowed, other = http_server({}), http_server({})
    browser = Browser(
        hutch, "web", "--live", "--size", "800x600", "--url", PAD, "--embed-origin", allowed.url
    )
    frame = f"<iframe width=900 height=650 src='{browser.service()['viewer_url']}'></iframe>"
    allowed.routes["/"] = other.routes["/"] = frame
    viewer = viewers(None)
    viewer.run(
        """await page.addInitScript(() => {
            for (const name of ['localStorage', 'sessionStorage', 'indexedDB'])
                Object.defineProperty(window, name, {get() { throw new Error('blocked') }});
        })"""
    )
    viewer.open(allowed.url)
    await_pad(viewer)
    viewer.take_over()

    viewer.run("await page.goto(url)", url=other.url)
    assert viewer.run("return view.locator('#screen').count()") == 0


def test_open_uses_the_users_browser_or_prints_the_link(live, tmp_path):
    url = live.service()["viewer_url"]
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/opened\n')
    opener.chmod(0o755)
    env = {"BROWSER": f"missing:{opener} --new-tab %s"}
    assert live.hutch.json("browser", "open", "shared", env=env) == {"url": url, "opened": True}
    assert (tmp_path / "opened").read_text() == f"--new-tab {url}\n"
    assert (
        live.hutch.run("browser", "open", "shared", env={"BROWSER": None, "DISPLAY": None}).stdout
        == url + "\n"
    )


def test_open_explains_a_headless_browser(hutch):
    Browser(hutch, "web")
    assert "--live" in hutch.error("browser", "open", "web")["hint"]
