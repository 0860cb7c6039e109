"""The dashboard, driven by a real browser as a person would."""

import os
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import wait_until
from harness.browser import Browser
from harness.person import Tab, own_browser
from harness.server import KEY, Server
from harness.terminal import Terminal

MARKUP = "<img src=x id=planted onerror=alert(1)>"
PAGE = "data:text/html," + quote(f"<title>{MARKUP}</title><body bgcolor=#0080ff>")
XTERM = {"HUTCH_XTERM": str(Path(__file__).parents[2] / "node_modules")}


class Dashboard(Tab):
    def visit(self, url):
        self.run("await page.goto(url)", url=url)

    def press(self, name, within="body"):
        script = "await page.locator(within).getByRole('button', {name, exact: true}).click()"
        self.run(script, name=name, within=within)

    def follow(self, name):
        self.run("await page.getByRole('link', {name, exact: true}).click()", name=name)

    def await_text(self, selector, text):
        script = "await page.locator(selector, {hasText: text}).first().waitFor()"
        self.run(script, selector=selector, text=text)

    def enter(self, line):
        self.run(
            "await page.keyboard.insertText(line); await page.keyboard.press('Enter')", line=line
        )


def card(name):
    return f".card:has(a:text-is('{name}'))"


@pytest.fixture(scope="module")
def server(module_hutch):
    with Server(module_hutch, env=XTERM) as running:
        yield running


@pytest.fixture(scope="module")
def person(module_hutch):
    with own_browser() as remote:
        yield remote


@pytest.fixture
def page(person, server):
    """Signed in. Afterwards no script has failed, broken the page's policy, or made markup."""
    tab = Dashboard(person)
    tab.run(
        """state.faults = [];
        page.on('pageerror', error => state.faults.push(error.stack));
        page.on('console', m =>
            /Security Policy|Trusted/.test(m.text()) && state.faults.push(m.text()))"""
    )
    tab.visit(f"{server.url}/#key={KEY}")
    yield tab
    faults = tab.run("return [state.faults, await page.locator('#planted').count()]")
    tab.close()
    assert faults == [[], 0]


def test_its_files_need_no_key_and_are_all_that_is_open(server):
    with server.open("GET", "/", headers={"Authorization": None}) as response:
        assert b"<title>Hutch" in response.read()
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    for name in "../viewer/viewer.js", "%2e%2e/viewer/viewer.js", "xterm/package.json", "none.js":
        with server.open("GET", f"/dashboard/{name}", headers={"Authorization": None}) as response:
            assert response.status == 404


def test_xterm_is_found_in_the_user_s_home_without_a_restart(hutch, tmp_path):
    with Server(hutch, env={"HOME": str(tmp_path)}) as server:
        for name in "xterm/lib/xterm.mjs", "xterm/css/xterm.css", "addon-fit/lib/addon-fit.mjs":
            path = tmp_path / ".local/lib/node_modules/@xterm" / name
            path.parent.mkdir(parents=True)
            path.write_text(name)
        with server.open("GET", "/dashboard/xterm/fit.mjs") as response:
            assert response.read() == b"addon-fit/lib/addon-fit.mjs"


def test_the_link_with_the_key_is_printed_only_on_a_terminal(module_hutch):
    serve = "serve", "--listen", "127.0.0.1:0"
    with Terminal(module_hutch, *serve) as terminal:
        terminal.expect("/#key=")
        terminal.type("\x03")
        terminal.wait()
    with module_hutch.popen(*serve, env={"HUTCH_API_KEY": KEY}) as piped:
        first = os.read(piped.stdout.fileno(), 4096)
        piped.terminate()
        assert b"listening" in first
        assert KEY.encode() not in first + b"".join(piped.communicate())


def test_a_person_signs_in_then_makes_stops_and_removes_a_sandbox(page, server):
    page.press("Sign out")
    assert KEY not in page.run(
        "return page.url() + await page.evaluate('JSON.stringify(sessionStorage)')"
    )
    sign_in = "await page.getByLabel('API key').fill(key); await page.keyboard.press('Enter')"
    page.run(sign_in, key="wrong")
    page.await_text("#sign-in", "not this server's key")
    page.run(sign_in, key=KEY)

    page.press("New sandbox")
    page.run("await page.locator('[name=name]').fill(name)", name=MARKUP)
    page.press("Create")
    page.await_text("#create .problem", "name")
    page.run("await page.locator('[name=name]').fill('made')")
    page.press("Create")
    page.await_text(f"{card('made')} .usage", "Memory")
    page.press("Stop", within=card("made"))
    page.await_text(f"{card('made')} .state", "stopped")
    assert server.json("GET", "/v1/sandboxes/made")["state"] == "stopped"
    page.follow("made")
    page.press("Remove", within="#detail")
    page.press("Remove", within="#confirm")
    page.await_text("#overview", "Sandboxes")
    server.error("GET", "/v1/sandboxes/made", status=404)
    assert page.run("return page.context().cookies()") == []


def test_stop_keeps_a_leased_sandbox_and_a_kept_one_is_shown_as_such(page, server, module_hutch):
    for name, keep_work in ("job", False), ("left", True):
        options = {"name": name, "lease_ms": 600_000, "keep_work": keep_work}
        server.json("POST", "/v1/sandboxes", options)
        server.json("PUT", f"/v1/sandboxes/{name}/files?path=f", b"work")
    server.json("POST", "/v1/sandboxes/left/renew", {"lease_ms": 1})
    page.await_text(f"{card('left')} .state", "kept")
    page.press("Stop", within=card("job"))
    page.await_text(card("job"), "Files last until")

    page.press("New sandbox")
    page.run("await page.locator('[name=name]').fill('job')")
    page.press("Create")
    page.await_text("#create .problem", "already exists")
    page.press("Cancel", within="#create")
    assert module_hutch.json("status", "job")["state"] == "stopped"

    for name in "job", "left":
        page.press("Start", within=card(name))
        page.await_text(f"{card(name)} .state", "running")
        assert module_hutch.run("exec", name, "--", "cat", "f").stdout == "work"
    module_hutch.run("rm", "job", "left")


def test_a_restricted_sandbox_shows_why_and_offers_nothing(page, module_hutch, tmp_path):
    module_hutch.start("mine", "--mount", f"{tmp_path}:/data")
    page.await_text(card("mine"), "has a mount")
    is_cut = "return page.locator(text).evaluate(e => e.scrollWidth > e.clientWidth)"
    assert not page.run(is_cut, text=f"{card('mine')} :text('has a mount')")
    page.follow("mine")
    page.await_text(".banner", "has a mount")
    page.await_text(".banner", "--allow-mount")
    assert page.run("return page.locator('#detail :is(button, .tabs a)').allInnerTexts()") == [
        "Details"
    ]


def test_the_terminal_and_the_allow_button(page, server, module_hutch):
    options = {"name": "work", "net": "allowlist", "labels": {"note": MARKUP}}
    server.json("POST", "/v1/sandboxes", options)
    page.await_text(card("work"), MARKUP)
    page.follow("work")
    page.await_text(".xterm-rows", "$")
    page.enter("echo é$((6 * 7)); stty size > size; curl -s http://blocked.example.com")
    page.await_text(".xterm-rows", "é42")
    rows = page.run("return page.locator('.xterm-rows > div').count()")

    page.follow("Network")
    page.await_text("tr:has([data-state=denied])", "blocked.example.com:80")
    assert module_hutch.run("exec", "work", "--", "cat", "size").stdout.split()[0] == str(rows)
    # With the pointer on the button, a newer denial does not take its place.
    page.run("await page.getByRole('button', {name: 'Allow'}).hover()")
    module_hutch.run("exec", "work", "--", "curl", "-s", "http://other.example.com")
    page.run(
        """await page.waitForResponse(async answer =>
            answer.url().includes('/net/log') && (await answer.text()).includes('other.example'));
        await page.waitForRequest('**/net/log*');
        await page.mouse.down();
        await page.mouse.up();
        await page.mouse.move(0, 0)"""
    )
    page.await_text("td", "Now allowed")
    assert "blocked.example.com" in str(server.json("GET", "/v1/sandboxes/work/net")["allow"])

    # No such name passes the proxy, so the server's answer is changed on its way.
    page.run(
        """await page.route('**/net/log*', async route => route.fulfill({json:
            (await (await route.fetch()).json()).map(entry => ({...entry, host, rule: host}))}))""",
        host=MARKUP,
    )
    page.await_text("td.name", MARKUP)
    page.run("await page.unrouteAll({behavior: 'ignoreErrors'})")

    page.follow("Terminal")
    page.await_text(".xterm-rows", "é42")
    page.run("await page.locator('.xterm').click()")

    # A tab that a link opens gets no copy of the key, which would outlast signing out.
    url = f"{server.url}/dashboard/views.css"
    page.enter(rf"printf '\n\033]8;;{url}\007link%s\033]8;;\007\n' 42")
    stored = page.run(
        """page.once('dialog', dialog => dialog.accept());
        const box = await page.locator('.xterm-rows > div', {hasText: 'link42'}).boundingBox();
        await page.mouse.move(box.x + 20, box.y + box.height / 2);
        await page.locator('.xterm-cursor-pointer').waitFor();
        const opened = page.context().waitForEvent('page');
        await page.mouse.down();
        await page.mouse.up();
        const tab = await opened;
        await tab.waitForURL('**/views.css');
        const stored = await tab.evaluate(() => sessionStorage.length);
        await tab.close();
        return stored"""
    )
    assert stored == 0

    # A key that the sandbox refuses does not end the shell.
    server.json("POST", "/v1/sandboxes/work/pause")
    page.run(
        """const refusal = page.waitForResponse(it => it.url().endsWith('/stdin') && !it.ok());
        await page.keyboard.press('x');
        await refusal"""
    )
    page.await_text("#toast", "did not get what you typed")
    server.json("POST", "/v1/sandboxes/work/resume")
    page.enter("exit 7")
    page.await_text(".shell footer", "status 7")


def test_a_browser_s_thumbnail_viewer_and_recording(page, module_hutch):
    options = "--live", "--size", "640x400", "--record-video", "--url", PAGE
    web = Browser(module_hutch, "web", *options)
    (Path(web.status()["artifacts_dir"]) / MARKUP).write_text("saved")
    page.await_text(card("web"), MARKUP)
    colour = """return page.locator(selector).evaluate(async image => {
        await image.decode();
        const canvas = new OffscreenCanvas(1, 1).getContext('2d');
        canvas.drawImage(image, -200, -200);
        return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3)}).catch(() => [])"""
    blue = pytest.approx([0, 128, 255], abs=12)
    wait_until(lambda: page.run(colour, selector=f"{card('web')} img") == blue, "the thumbnail")

    page.follow("web")
    page.run("await page.frameLocator('iframe').getByRole('button', {name: 'Take over'}).click()")
    wait_until(lambda: web.status()["control"] == "human", "the takeover")

    page.follow("Sandboxes")
    page.await_text(card("web"), "A person has control")

    page.press("Stop", within=card("web"))
    page.await_text(f"{card('web')} .state", "stopped")
    page.follow("web")
    page.follow("Recordings")
    page.press("Play")
    page.run("await page.waitForFunction(() => document.querySelector('video').videoWidth === 640)")
    saved = page.run(
        """const download = page.waitForEvent('download');
        await page.locator('tr', {hasText: name}).getByRole('button', {name: 'Save'}).click();
        return (await (await (await download).createReadStream()).toArray()).join('')""",
        name=MARKUP,
    )
    assert saved == "saved"
