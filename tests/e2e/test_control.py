"""Who drives, and what the others can still do."""

import contextlib
import json
import resource
import struct
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest

from harness import MockServer, read_until, rfb, wait_until
from harness.browser import Browser, Cdp
from harness.rfb import Events, Recorder, Rfb, tap, tapped

HOLD_CDP_INSIDE = """
import socket
with socket.create_connection(("127.0.0.1", 3129), 30) as connection:
    connection.sendall(b"GET /cdp HTTP/1.1\\r\\nHost: localhost\\r\\nUpgrade: websocket\\r\\n"
        b"Connection: Upgrade\\r\\nSec-WebSocket-Version: 13\\r\\n"
        b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\\r\\n\\r\\n")
    print(connection.recv(4096).split()[1].decode(), flush=True)
    try:
        while connection.recv(4096):
            pass
    except ConnectionError:
        pass
"""

USE_UP_PROCESSES = """
import threading
threading.stack_size(1 << 16)
try:
    for _ in range(2000):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
except RuntimeError:
    print("used up", flush=True)
    threading.Event().wait()
"""


@pytest.fixture(scope="module")
def site():
    with MockServer({"/": rfb.PAGE, "/next": "<title>next</title>"}) as server:
        yield server


@pytest.fixture(scope="module")
def live_browser(module_hutch, site):
    return Recorder(module_hutch, "live", site, "--live", "--size", "800x600")


@pytest.fixture(scope="module")
def headless_browser(module_hutch, site):
    return Recorder(module_hutch, "headless", site)


@pytest.fixture
def live(live_browser):
    live_browser.input_so_far()
    return live_browser


@pytest.fixture(params=["live", "headless"])
def browser(request):
    browser = request.getfixturevalue(f"{request.param}_browser")
    browser.input_so_far()
    return browser


@pytest.fixture
def keep():
    """Closes a connection at the end of the test."""
    with contextlib.ExitStack() as stack:
        yield lambda connection: stack.enter_context(contextlib.closing(connection))


@pytest.fixture
def page(keep):
    """Opens the two connections of a viewer's page."""

    def open_page(url, viewer=None):
        events = keep(Events(url, viewer))
        return events, keep(Rfb(url, events.viewer))

    return open_page


def fetch(url, **headers):
    try:
        answer = urllib.request.urlopen(urllib.request.Request(url, None, headers), timeout=30)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.headers, answer.read().decode()


def test_a_person_locks_out_the_screen_and_browser_tools_but_not_the_shell(browser):
    assert browser.control() == "agent"
    assert browser.control("human") == browser.status()["control"] == "human"
    for tool, arguments in {
        "computer_screenshot": {},
        "computer_key": {"keys": "x"},
        "computer_action": {"action": {"action": "screenshot"}},
        "browser_read": {},
        "browser_console": {},
        "browser_evaluate": {"expression": "log.push('evaluated')"},
    }.items():
        assert browser.refusal(tool, **arguments)["code"] == "human_has_control"
    assert (
        browser.hutch.error("screenshot", browser.name, "-o", "x.png")["code"]
        == "human_has_control"
    )
    browser.call("file_write", path="note", content="written")
    assert browser.call("shell_exec", command="cat note")["stdout"] == "written"
    assert browser.input_so_far() == []


def test_the_agent_has_no_tool_for_control(live):
    live.control("human")
    live.refusal("control", who="agent")
    assert live.control() == "human"


def test_a_takeover_cuts_calls_short_and_releases_what_the_agent_held(browser, site):
    def begin(tool, **arguments):
        return browser.hutch.popen("--json", "call", browser.name, tool, json.dumps(arguments))

    browser.call("computer_pointer_down", x=300, y=300)
    browser.call("computer_keyboard_down", keys="Shift")
    hold = {"action": "hold_key", "text": "Control", "duration": 60}
    with begin("computer_action", action=hold, screenshot=True) as running:
        wait_until(lambda: browser.evaluate("log.includes('keydown Control')"), "the held key")
        with begin("computer_type", text="late") as queued:
            browser.control("human")
            for call in running, queued:
                answer = json.loads(call.communicate(timeout=15)[0])
                assert list(answer) == ["error"]
                assert answer["error"]["code"] == "human_has_control"
    assert set(browser.input_so_far()) == {"mousedown 0", "mouseup 0", *tapped("Shift", "Control")}


def test_cdp_clients_are_cut_and_refused(browser):
    with Cdp(browser.cdp_url) as outside, browser.popen("python3", "-c", HOLD_CDP_INSIDE) as inside:
        assert outside.tabs()
        read_until(inside.stdout, b"101\n")
        browser.control("human")
        with contextlib.suppress(ConnectionResetError):
            assert outside.input.read(1) == b""
        assert inside.wait(15) == 0
    status, _, text = fetch(browser.cdp_url.replace("ws:", "http:") + "/json/list")
    assert "a person has control" in text
    assert status >= 400
    assert browser.exec("python3", "-c", HOLD_CDP_INSIDE).stdout == f"{status}\n"
    with Cdp(browser.cdp_url) as refused:
        assert refused.status == status
    browser.control("agent")
    with Cdp(browser.cdp_url) as again:
        assert again.evaluate("6 * 7") == 42


@pytest.mark.parametrize("crash", [False, True])
def test_what_the_page_logged_meanwhile_is_gone(live, keep, site, crash):
    live.evaluate("""void addEventListener("keydown", async () => {
        console.log("hunter2");
        setTimeout(() => { throw new Error("hunter2"); });
        await fetch("/missing?hunter2");
        await fetch("/next?done");
    }, {once: true})""")
    site.requests.clear()
    live.control("human")
    keep(Rfb(live.service()["display_url"])).do(tap("p"))
    wait_until(lambda: any("done" in request.path for request in site.requests), "the login")
    if crash:
        live.kill_keeper()
    live.control("agent")

    def console_after(text):
        live.evaluate(f"console.log('{text}')")
        return json.dumps(live.call("browser_console"))

    wait_until(lambda: f"back {crash}" in console_after(f"back {crash}"), "the console")
    assert "hunter2" not in console_after("again")
    live.evaluate("console.log('afterwards')")
    with Cdp(live.cdp_url) as cdp:
        attached = cdp.call(
            "Target.attachToTarget", targetId=cdp.tabs()[0]["targetId"], flatten=True
        )
        cdp.send_frame(json.dumps({"id": 99, "method": "Runtime.enable", **attached}).encode())
        replay = ""
        while (message := cdp.receive()).get("id") != 99:
            replay += json.dumps(message)
    assert "afterwards" in replay
    assert "hunter2" not in replay


def test_the_last_to_take_it_drives_and_any_viewer_may_hand_back(live, page, keep):
    urls = live.service()
    first, first_screen = page(urls["viewer_url"])
    second, second_screen = page(urls["viewer_url"])
    vnc = keep(Rfb(urls["display_url"]))

    def all_type():
        for screen, letter in (first_screen, "a"), (second_screen, "b"), (vnc, "c"):
            screen.do(tap(letter))

    assert first.state == {
        "sandbox": "live",
        "control": "agent",
        "yours": False,
        "shared": False,
        "may_control": True,
        "display": True,
    }
    all_type()
    assert first.act("take")["yours"]
    assert not second.next()["yours"]
    all_type()
    assert second.act("take")["yours"]
    assert not first.next()["yours"]
    all_type()
    live.control("human")
    assert not first.next()["yours"]
    all_type()
    assert first.act("hand_back")["control"] == "agent"
    all_type()
    assert live.input_so_far() == tapped("a", "b", "c")


def test_a_watch_link_sees_the_screen_and_changes_nothing(live, page):
    urls = live.service()
    driver, driver_screen = page(urls["viewer_url"])
    driver.act("take")
    driver_screen.do(rfb.clipboard(b"the driver's") + rfb.resize(640, 480))
    watcher, screen = page(urls["watch_url"], driver.viewer)
    screen.do(
        tap("w")
        + struct.pack(">BBHII", 255, 0, 1, ord("w"), 0x11)
        + rfb.pointer(1)
        + rfb.encodings(0, rfb.EXTENDED_POINTER)
        + rfb.pointer(0x81)
        + b"\x01"
        + rfb.clipboard(b"the watcher's")
        + rfb.resize(640, 480)
        + bytes([250, 0, 1, 2])
    )
    assert screen.colour() == rfb.COLOUR
    for action in "take", "hand_back":
        state = watcher.act(action)
        assert (state["control"], state["yours"], state["may_control"]) == ("human", False, False)
    driver_screen.do(tap("d"))
    assert live.sh("xclip -o -selection clipboard") == "the driver's"
    assert live.input_so_far() == tapped("d")
    assert page(urls["watch_url"])[1].size == (800, 600)


def test_a_watcher_is_not_sent_the_clipboard(live, page):
    urls = live.service()
    _, silent = page(urls["watch_url"])
    _, plain = page(urls["watch_url"])
    _, eager = page(urls["watch_url"])
    _, viewer = page(urls["viewer_url"])
    plain.do(rfb.encodings(0))
    takes_any_text = struct.pack(">BxxxiII", 6, -8, 0x1F000001, 1 << 20)
    eager.do(rfb.encodings(0, rfb.EXTENDED_CLIPBOARD) + takes_any_text)
    live.sh("printf hunter2 | xclip -selection clipboard >/dev/null 2>&1")
    wait_until(lambda: viewer.colour() and viewer.clipboard == [b"hunter2"], "the viewer's copy")
    eager.do(struct.pack(">BxxxiI", 6, -4, 0x02000001))
    for watcher in silent, plain, eager:
        watcher.colour()
        assert watcher.clipboard == []


@pytest.mark.parametrize("leaves", [False, True])
def test_what_a_person_holds_is_released(live, page, leaves):
    events, screen = page(live.service()["viewer_url"])
    events.act("take")
    screen.do(rfb.key(rfb.SHIFT, 1) + rfb.pointer(1))
    if leaves:
        screen.send(b"\x63")  # no such message
        with pytest.raises(ConnectionError):
            screen.read(1)
        assert live.control() == "human"
    assert set(live.input_so_far()) == {"mousedown 0", "mouseup 0", *tapped("Shift")}


def test_neither_a_dropped_connection_nor_a_keeper_restart_hands_back(live, page):
    urls = live.service()
    events, screen = page(urls["viewer_url"])
    events.act("take")
    events.close()
    screen.close()
    live.kill_keeper()
    assert live.service() == urls
    assert live.refusal("computer_screenshot")["code"] == "human_has_control"
    with Cdp(live.cdp_url) as refused:
        assert refused.status != 101
    other, other_screen = page(urls["viewer_url"])
    again, screen = page(urls["viewer_url"], events.viewer)
    assert (again.state["yours"], other.state["yours"]) == (True, False)
    other_screen.do(tap("o"))
    screen.do(tap("k"))
    assert live.input_so_far() == tapped("k")


def test_a_hand_back_empties_every_selection(live, keep):
    def selections():
        script = "for each in clipboard primary secondary; do xclip -o -selection $each; done; true"
        return live.sh(script)

    live.control("human")
    keep(Rfb(live.service()["display_url"])).do(rfb.clipboard(b"pasted "))
    live.sh("printf selected | xclip -selection primary >/dev/null 2>&1")
    wait_until(lambda: selections() == "pasted selected", "both selections")
    live.control("agent")
    assert selections() == ""


def test_control_changes_hands_while_the_display_and_the_browser_are_stopped(live, keep):
    live.control("human")
    keep(Rfb(live.service()["display_url"])).do(rfb.clipboard(b"pasted"))
    live.sh("kill -STOP $(pgrep -x 'Xtigervnc|chromium')")
    try:
        assert "clipboard" in live.hutch.json("control", live.name, "agent")["detail"]
        live.call("browser_downloads")
        assert live.control("human") == "human"
        assert live.refusal("browser_downloads")["code"] == "human_has_control"
    finally:
        live.sh("kill -CONT $(pgrep -x 'Xtigervnc|chromium')")
    wait_until(lambda: not live.sh("xclip -o -selection clipboard; true"), "the clipboard to go")


def test_a_person_takes_over_from_a_workload_that_has_used_up_its_processes(hutch, site, page):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NPROC, (6000, 6000))

    hutch.start("hog", "--host-port", site.port, preexec_fn=lower_limit)
    browser = Recorder(hutch, "hog", site, "--live", "--size", "800x600")
    hog = browser.popen("python3", "-c", USE_UP_PROCESSES)
    read_until(hog.stdout, b"used up\n", timeout=60)
    events, screen = page(browser.service()["viewer_url"])
    assert events.act("take")["yours"]
    screen.do(tap("a"))
    assert browser.input_so_far() == tapped("a")


def test_shared_control_lets_everybody_act(hutch, site, page, keep):
    shared = Recorder(hutch, "shared", site, "--live", "--shared-control")
    urls = shared.service()
    with Cdp(shared.cdp_url) as cdp:
        events, screen = page(urls["viewer_url"])
        assert events.state["shared"]
        events.send(b'{"action": "take"}')
        assert "--shared-control" in hutch.error("control", "shared", "human")["message"]
        screen.do(tap("a"))
        keep(Rfb(urls["display_url"])).do(tap("b"))
        keep(Rfb(urls["watch_url"])).do(tap("w"))
        shared.call("computer_key", keys="c")
        assert shared.input_so_far() == tapped("a", "b", "c")
        assert cdp.tabs()
    assert shared.status()["shared_control"]


def test_the_viewers_files_come_from_the_host_with_strict_headers(live):
    url = live.service()["watch_url"]
    for name, kind in {
        "": "text/html",
        "viewer.css": "text/css",
        "icon.svg": "image/svg+xml",
        "novnc/core/rfb.js?v=1": "text/javascript",
        "novnc/vendor/pako/lib/zlib/inflate.js": "text/javascript",
    }.items():
        status, headers, _ = fetch(url + name)
        assert (status, headers.get_content_type()) == (200, kind)
        policy = "; ".join(headers.get_all("Content-Security-Policy"))
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Referrer-Policy"] == "no-referrer"
    assert fetch(url.rstrip("/"))[2] == fetch(url)[2]
    for name in (
        "../probe/page.html",
        "%2e%2e/probe/page.html",
        "novnc/core/../vnc.html",
        "novnc/vnc.html",
        "novnc/core/",
        "/viewer.js",
    ):
        assert fetch(url + name)[0] == 404, name


def test_the_viewer_wants_its_own_token_host_and_origin(live, keep):
    url = live.service()["viewer_url"]
    origin = "http://" + urlsplit(url).netloc
    assert fetch(f"{origin}/view/{live.cdp_url.split('/')[-1]}/")[0] == 403
    assert fetch(url.replace("/view/", "/cdp/") + "json")[0] == 403
    assert fetch(url, Host="example.test")[0] == 403
    for name in "rfb", "events":
        assert keep(rfb.WebSocket(url, name, Origin=origin)).status == 101
        assert keep(rfb.WebSocket(url, name, "short")).status == 400
        for foreign in "http://127.0.0.1:1", "null":
            assert keep(rfb.WebSocket(url, name, Origin=foreign)).status == 403


def test_watchers_cannot_crowd_out_a_viewer(live, page, keep):
    urls = live.service()
    for name in "rfb", "events":
        statuses = [keep(rfb.WebSocket(urls["watch_url"], name)).status for _ in range(33)]
        assert statuses == [101] * 32 + [503]
    assert page(urls["viewer_url"])[1].colour() == rfb.COLOUR


def test_no_token_or_password_is_findable_inside(live, page, keep):
    urls = live.service()
    page(urls["viewer_url"])
    page(urls["watch_url"])
    keep(Rfb(urls["display_url"]))
    secrets = [
        urls[name].strip("/").split("/")[-1] for name in ("viewer_url", "watch_url", "cdp_url")
    ]
    secrets += [urlsplit(urls["display_url"]).password, "a-decoy-to-find"]
    live.call("file_write", path="/tmp/decoy", content=secrets[-1])
    search = """grep -rhaoFs -D skip -f - /home /workspace /tmp /var/tmp /run /dev/shm /etc \
        /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/self/mountinfo; true"""
    assert live.sh(search, input="\n".join(secrets)).split() == secrets[-1:]
    stored = "".join(file.read_text() for file in live.folder.glob("*.json"))
    logs = live.hutch.run("logs", live.name).stdout
    assert not [secret for secret in secrets if secret in stored + logs]


def test_a_missing_novnc_names_the_install_command(hutch, tmp_path):
    browser = Browser(hutch, "bare", "--live", env={"HUTCH_NOVNC": str(tmp_path)})
    status, _, text = fetch(browser.service()["viewer_url"])
    assert status == 503
    assert "apt-get install" in text
    assert "apt-get install" in browser.service()["viewer_error"]
