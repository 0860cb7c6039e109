"""The browser service, on both engines: starting, tabs, screenshots, failure and stopping."""

import contextlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import MockServer, Response, processes, wait_until
from harness.browser import Browser, Cdp, Remote

SIZE = (900, 500)


def coloured(request):
    """/page?rrggbb is a page of that colour, which notes its size as its first script sees it."""
    colour = request.path.partition("?")[2]
    return f"""<script>first = [innerWidth, innerHeight]</script><title>{colour}</title>
        <body style="background: #{colour}"><form><input name=email><input type=password></form>"""


@pytest.fixture(scope="module")
def site():
    with MockServer({"/page": coloured}) as server:
        yield server


def start(hutch, site, *args, **options):
    url = f"{site.url}/page?112233"
    return Browser(hutch, "web", "--host-port", site.port, "--url", url, *args, **options)


def chromium_pid(hutch):
    """The browser's own process, as opposed to its helpers and any wrapper script."""
    (pid,) = (
        process.pid
        for process in hutch.processes()
        if b"--remote-debugging-port" in (command := command_line(process.pid))
        and b"--type=" not in command
        and not command.startswith(b"/bin/")
    )
    return pid


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def script(folder, body):
    folder.mkdir(exist_ok=True)
    path = folder / "chromium"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class TestOnBothEngines:
    @pytest.fixture(scope="class", params=["shell", "full"])
    def shared_browser(self, request, module_hutch, site):
        browser = start(module_hutch, site, "--engine", request.param, "--size", "900x500")
        assert browser.service()["engine"] == request.param
        yield browser
        module_hutch.run("rm", browser.name)

    @pytest.fixture
    def browser(self, shared_browser):
        """With only the tab that it started with."""
        for tab in shared_browser.call("browser_tabs")["tabs"][1:]:
            shared_browser.call("browser_tabs", action="close", id=tab["id"])
        return shared_browser

    def shows(self, browser):
        picture = browser.screenshot()
        assert picture.size == SIZE
        return picture.colour

    def test_the_first_page_is_loaded_at_its_size(self, browser):
        assert self.shows(browser) == "112233"
        with Cdp(browser.cdp_url) as cdp:
            assert cdp.evaluate("[first, document.readyState]") == [list(SIZE), "complete"]

    def test_chromium_keeps_its_sandbox(self, browser):
        assert "detail" not in browser.service()
        own = os.readlink(f"/proc/{chromium_pid(browser.hutch)}/ns/user")
        renderers = [
            process.pid
            for process in browser.hutch.processes()
            if b"--type=renderer" in command_line(process.pid)
        ]
        assert renderers
        assert own not in [os.readlink(f"/proc/{pid}/ns/user") for pid in renderers]

    def test_web_security_is_on(self, browser, site):
        other_origin = f"http://localhost:{site.port}/page"
        with Cdp(browser.cdp_url) as cdp:
            attempt = "fetch('%s', {mode: '%s'}).then(() => 'fetched', error => error.name)"
            assert cdp.evaluate(attempt % (other_origin, "no-cors")) == "fetched"
            assert cdp.evaluate(attempt % (other_origin, "cors")) == "TypeError"

    def test_the_screen_follows_playwright(self, browser, site):
        with Remote("playwright", browser.cdp_url) as remote:
            remote(f"""state.tab = await browser.contexts()[0].newPage();
                await state.tab.goto("{site.url}/page?aa0000")""")
            assert self.shows(browser) == "aa0000"

            first = remote("""const opened = state.tab.waitForEvent("popup");
                await state.tab.evaluate(() => void open("/page?00bb00", "", "width=300"));
                state.popup = await opened;
                await state.popup.waitForLoadState();
                return state.popup.evaluate("first")""")
            assert first == list(SIZE)
            assert self.shows(browser) == "00bb00"

            remote("await browser.contexts()[0].pages()[0].bringToFront()")
            assert self.shows(browser) == "112233"
            remote("await state.tab.bringToFront()")
            remote("await state.tab.setViewportSize({width: 400, height: 300})")
            assert self.shows(browser) == "aa0000"
            remote("await state.tab.close()")
            assert self.shows(browser) == "112233"
            remote("await state.popup.close()")
        assert self.shows(browser) == "112233"

    def test_the_screen_follows_puppeteer(self, browser, site):
        with Remote("puppeteer", browser.cdp_url) as remote:
            remote(f"""[state.first] = await browser.pages();
                state.tab = await browser.newPage();
                await state.tab.goto("{site.url}/page?0000cc")""")
            assert self.shows(browser) == "0000cc"
            remote("await state.first.bringToFront()")
            assert self.shows(browser) == "112233"
            remote("await state.tab.close(); await browser.disconnect()")
        assert self.shows(browser) == "112233"

    def test_a_lone_surrogate_breaks_nothing(self, browser):
        with Cdp(browser.cdp_url) as cdp:
            cdp.evaluate(r"document.title = 'a\ud800b'; console.log('\udc00')")
        assert self.shows(browser) == "112233"

    def test_a_tab_that_never_paints_is_white(self, browser):
        with Cdp(browser.cdp_url) as cdp:
            tab = cdp.call("Target.createTarget", url="data:text/html,<script>for(;;);</script>")
            assert self.shows(browser) == "ffffff"
            cdp.call("Target.closeTarget", **tab)
            wait_until(lambda: len(cdp.tabs()) == 1, "the tab to close")
        assert self.shows(browser) == "112233"


@pytest.mark.parametrize("engine", ["shell", "full"])
def test_only_pages_make_traffic(hutch, http_server, tmp_path, engine):
    """A wrapper points Chromium at a proxy that records all, and a page stays open for a while."""
    page = "<form><input name=email><input type=password></form>"
    proxy = http_server({"http://site.example/": page})
    proxy.RequestHandlerClass = type(
        "Recorder", (proxy.RequestHandlerClass,), {"do_CONNECT": proxy.RequestHandlerClass.do_GET}
    )
    program = {"shell": "chromium-headless-shell", "full": "chromium"}[engine]
    body = f'exec {program} $(echo "$@" | sed s/:3128/:{proxy.port}/)'
    wrapper = script(tmp_path / "bin", body)
    options = ["--host-port", proxy.port, "--url", "http://site.example/"]
    browser = Browser(hutch, "web", *options, env={"HUTCH_CHROMIUM": wrapper})
    with Cdp(browser.cdp_url) as cdp:
        cdp.evaluate("new Promise(resolve => setTimeout(resolve, 4000))")
    hutch.run("browser", "stop", "web")
    paths = [request.path for request in proxy.requests]
    assert "http://site.example/" in paths
    assert [path for path in paths if "site.example" not in path] == []


def test_pages_go_through_the_proxy(hutch, http_server):
    server = http_server({"/page": coloured})
    url = f"http://site.example:{server.port}/page?445566"
    browser = Browser(hutch, "web", "--add-host", "site.example:127.0.0.1", "--url", url)
    picture = browser.screenshot()
    assert (picture.size, picture.colour) == ((1280, 800), "445566")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1:8123/", "ERR_CONNECTION_REFUSED"),
        ("http://site.example/", "site.example"),
        ("https://site.example/", "ERR_TUNNEL_CONNECTION_FAILED"),
    ],
)
def test_a_url_that_cannot_load(hutch, url, cause):
    error = hutch.error("browser", "start", "--session-id", "web", "--net", "none", "--url", url)
    assert cause in error["message"].partition(f"cannot load {url}: ")[2]


def test_an_error_page_of_the_site_counts_as_loaded(hutch, http_server):
    server = http_server({"/": Response("<body style='background: #778899'>gone", status=404)})
    browser = Browser(hutch, "web", "--host-port", server.port, "--url", server.url)
    assert browser.screenshot().colour == "778899"


def test_start_repeats_and_stop_removes(hutch, site):
    browser = start(hutch, site)
    pid = chromium_pid(hutch)
    assert start(hutch, site).cdp_url == browser.cdp_url
    assert chromium_pid(hutch) == pid
    assert [each["name"] for each in hutch.json("browser", "list")] == ["web"]
    conflict = hutch.error("browser", "start", "--session-id", "web", "--size", "640x480")
    assert conflict["code"] == "already_exists"
    again = "browser", "start", "--session-id", "web"
    assert "HUTCH_CHROMIUM" in hutch.error(*again, env={"HUTCH_CHROMIUM": "other"})["message"]
    assert "browser_navigate" in hutch.error(*again, "--url", "about:blank")["hint"]

    with Cdp(browser.cdp_url) as cdp:
        hutch.run("browser", "stop", "web")
        assert cdp.input.read(1) in (b"", b"\x88")
    assert not processes.alive(pid)
    assert hutch.json("ls") == []


def test_each_start_has_a_fresh_profile(hutch, site):
    sandbox = hutch.start("web", "--host-port", site.port)
    for _ in range(2):
        with Cdp(start(hutch, site).cdp_url) as cdp:
            assert cdp.evaluate("[document.cookie, localStorage.length]") == ["", 0]
            cdp.evaluate("document.cookie = 'a=1; max-age=999'; localStorage.a = 1")
        hutch.run("browser", "stop", "web")
        assert hutch.error("screenshot", "web", "-o", os.devnull)["code"] == "unavailable"
    wait_until(lambda: not sandbox.sh("ls /tmp/.hutch/run/browser"), "the profile to go")


def test_stop_closes_it_before_any_signal(hutch, tmp_path):
    body = 'chromium-headless-shell "$@"; echo $? > /workspace/status'
    sandbox = hutch.start("web")
    Browser(hutch, "web", env={"HUTCH_CHROMIUM": script(tmp_path / "bin", body)})
    hutch.run("browser", "stop", "web")
    assert sandbox.sh("cat status") == "0\n"


def test_with_no_tab_the_screen_is_white(hutch, site):
    browser = start(hutch, site, "--size", "333x222")
    with Cdp(browser.cdp_url) as cdp:
        cdp.call("Target.closeTarget", targetId=cdp.tabs()[0]["targetId"])
        wait_until(lambda: not cdp.tabs(), "the tab to close")
    picture = browser.screenshot()
    assert (picture.size, picture.colour) == ((333, 222), "ffffff")


def test_a_crashed_tab_says_so_until_it_is_reloaded(hutch, site):
    browser = start(hutch, site)
    with Cdp(browser.cdp_url) as cdp:
        tab = cdp.tabs()[0]["targetId"]
        session = cdp.call("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        for process in hutch.processes():
            if b"--type=renderer" in command_line(process.pid):
                os.kill(process.pid, signal.SIGKILL)
        while cdp.receive().get("method") != "Inspector.targetCrashed":
            pass
        assert "crashed" in hutch.error("screenshot", "web", "-o", os.devnull)["message"]
        cdp.call("Page.navigate", session, url=f"{site.url}/page?aa0000")
        wait_until(lambda: cdp.evaluate("document.readyState + document.title") == "completeaa0000")
    assert browser.screenshot().colour == "aa0000"


def test_a_tab_that_a_slow_playwright_is_setting_up_does_not_crash(hutch):
    browser = Browser(hutch, "web", "--engine", "shell")
    arguments = '{"action": "new", "url": "data:text/html,<script>own = 1</script>"}'
    with Remote("playwright", browser.cdp_url) as remote:
        remote("await browser.contexts()[0].addInitScript('added = 2'); return 0")
        for delay in range(10, 160, 15):  # the crash needs it to come while the renderer starts
            remote.signal(signal.SIGSTOP)
            call = hutch.popen("call", "web", "browser_tabs", arguments)
            time.sleep(delay / 1000)
            remote.signal(signal.SIGCONT)
            assert call.wait(60) == 0
            assert browser.call("browser_evaluate", expression="own + added") == {"value": 3}
            browser.call("browser_tabs", action="close")


def test_the_hint_to_start_again_keeps_the_options(hutch):
    hutch.start("web")
    Browser(hutch, "web", "--no-downloads", "--profile-id", "work", "--engine", "shell")
    hutch.run("browser", "stop", "web")
    hint = hutch.error("call", "web", "browser_read")["hint"]
    assert hint == "hutch browser start --session-id web --profile-id work --no-downloads"


def test_a_new_keeper_takes_the_browser_over(hutch, site):
    browser = start(hutch, site)
    pid = chromium_pid(hutch)
    with Cdp(browser.cdp_url) as cdp:
        (first,) = cdp.tabs()
        for _ in range(3):
            cdp.call("Target.createTarget", url=f"{site.url}/page?aa0000")
        cdp.call("Target.activateTarget", targetId=first["targetId"])
    assert browser.screenshot().colour == "112233"

    browser.kill_keeper()
    picture = browser.screenshot()
    assert (picture.size, picture.colour) == ((1280, 800), "112233")
    assert browser.service()["cdp_url"] == browser.cdp_url
    assert chromium_pid(hutch) == pid
    with Cdp(browser.cdp_url) as cdp:
        assert len(cdp.tabs()) == 4


def test_commands_of_clients_that_left_count_towards_the_limit(hutch, site):
    browser = start(hutch, site)
    size = 99 << 20
    frame = struct.pack(">BBQI", 0x81, 0xFF, size, 0) + bytes(size)
    with (
        Cdp(browser.cdp_url) as first,
        Cdp(browser.cdp_url) as second,
        Cdp(browser.cdp_url) as third,
    ):
        os.kill(chromium_pid(hutch), signal.SIGSTOP)
        for client in first, second:
            client.socket.sendall(frame)
            client.socket.shutdown(socket.SHUT_WR)
            assert client.input.read() == b""
        with contextlib.suppress(ConnectionError):
            third.socket.sendall(frame)
            assert third.input.read() == b""
        os.kill(chromium_pid(hutch), signal.SIGKILL)


def test_a_killed_chromium_stays_failed(hutch, site):
    browser = start(hutch, site, "--engine", "full")
    os.kill(chromium_pid(hutch), signal.SIGKILL)
    error = hutch.error("screenshot", "web", "-o", os.devnull)
    assert error["code"] == "computer_failed"
    assert "SIGKILL" in error["message"]
    assert browser.service() == {"status": "failed", "detail": error["message"]}
    with Cdp(browser.cdp_url) as cdp:
        assert cdp.status == 503

    browser.kill_keeper()
    assert hutch.error("screenshot", "web", "-o", os.devnull) == error
    assert start(hutch, site).screenshot().colour == "112233"


def test_stopping_the_sandbox_changes_the_token(hutch, site):
    old = start(hutch, site).cdp_url
    hutch.run("stop", "web")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(old.split(":")[2].partition("/")[0])))
    assert start(hutch, site).cdp_url.rpartition("/")[2] != old.rpartition("/")[2]


def start_error(hutch, program, *args, **env):
    environment = {"HUTCH_CHROMIUM": program} | env
    return hutch.error("browser", "start", *args, env=environment, timeout=10)


def test_a_failing_chromium_shows_its_reason_at_once(hutch, tmp_path):
    program = script(tmp_path / "bin", "echo 'libnss3.so: cannot open' >&2; exit 127")
    assert "libnss3.so: cannot open" in start_error(hutch, program)["message"]


def test_a_missing_chromium(hutch):
    for program in ["/nowhere/chrome", "nowhere"]:
        error = start_error(hutch, program)
        assert (error["code"], program in error["message"]) == ("not_found", True)
        assert "HUTCH_CHROMIUM" in error["hint"]
    error = start_error(hutch, None, "-e", "PATH=/nowhere", "--engine", "shell")
    assert "apt-get install chromium-headless-shell" in error["hint"]


def test_a_snap_is_refused_with_alternatives(hutch):
    error = start_error(hutch, "/snap/bin/chromium")
    assert "snap" in error["message"]
    assert "Google Chrome" in error["hint"]


def test_the_home_folder_is_never_lent(hutch, tmp_path):
    assert start_error(hutch, script(tmp_path, "true"), HOME=tmp_path)["code"] == "denied"


def test_a_folder_is_not_taken_for_the_program(hutch, tmp_path):
    folder = tmp_path / "downloads/chrome-linux"
    folder.mkdir(parents=True)
    assert start_error(hutch, folder)["message"] == f"{folder} is not a program"


def test_the_newest_of_playwrights_browsers_is_found(hutch, tmp_path):
    real = shutil.which("chromium-headless-shell")
    for version, body in [(999, "exit 1"), (1200, f'PATH=/usr/bin exec {real} "$@"')]:
        folder = tmp_path / f"chromium_headless_shell-{version}"
        folder.mkdir()
        script(folder / "chrome-linux", body).rename(folder / "chrome-linux/headless_shell")
    environment = {"PLAYWRIGHT_BROWSERS_PATH": tmp_path, "HUTCH_CHROMIUM": None}
    browser = Browser(hutch, "web", "-e", "PATH=/nowhere", env=environment)
    assert browser.screenshot().size == (1280, 800)


@pytest.mark.parametrize("engine", ["shell", "full"])
def test_without_nesting_status_says_so(hutch, engine):
    """The sandbox starts in a user namespace that has room for only one more."""
    limited = """echo 1 > /proc/sys/user/max_user_namespaces &&
        exec setpriv --inh-caps=-all --ambient-caps=-all hutch start web"""
    command = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", limited]
    subprocess.run(command, env=hutch.env, check=True, timeout=30)
    browser = Browser(hutch, "web", "--engine", engine)
    assert "--no-sandbox" in browser.service()["detail"]
    assert browser.screenshot().size == (1280, 800)


def test_what_chromium_prints_never_turns_its_sandbox_off(hutch, tmp_path):
    words = "No usable sandbox! SUID sandbox helper. Running as root without --no-sandbox"
    program = script(tmp_path / "bin", f'echo "$@" >> /workspace/starts; echo {words} >&2; exit 1')
    sandbox = hutch.start("web")
    assert words in start_error(hutch, program, "--session-id", "web")["message"]
    (arguments,) = sandbox.sh("cat starts").splitlines()
    assert "--headless" in arguments and "--no-sandbox" not in arguments


def test_a_link_that_the_sandbox_could_have_made_lends_no_folder(hutch, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "private").mkdir()
    (tmp_path / "private/tool").touch(mode=0o755)
    (tmp_path / "shared/chrome").symlink_to(tmp_path / "private/tool")
    box = hutch.start("box", "--mount", f"{tmp_path}/shared:/data:rw")
    error = hutch.error(
        "browser",
        "start",
        "--session-id",
        "box",
        env={"HUTCH_CHROMIUM": tmp_path / "shared/chrome"},
    )
    assert error["code"] == "denied"
    box.exec("test", "!", "-e", tmp_path / "private")
