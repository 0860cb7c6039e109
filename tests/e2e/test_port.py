"""`hutch port`: the gateway's reverse proxy, and what it keeps from pages and from the sandbox."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import subprocess
from urllib.parse import urlencode, urlsplit

import pytest

from harness import MockServer, wait_until
from harness.node import CLIENTS
from harness.person import own_browser

ECHO = """(url) => new Promise((resolve) => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send("hello");
    socket.onmessage = (event) => resolve(event.data);
    socket.onerror = () => resolve("refused");
})"""


class Link:
    def __init__(self, sandbox, port):
        self.url = sandbox.hutch.json("port", sandbox.name, port)["url"]
        parts = urlsplit(self.url)
        self.host, self.port, self.query = parts.netloc, parts.port, parts.query
        self.origin = f"http://{self.host}"
        self.token = self.query.partition("=")[2]

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=20))

    def ask(self, target, headers=None, method="GET", body=None, connection=None):
        with contextlib.nullcontext(connection) if connection else self.connect() as connection:
            connection.request(method, target, body, {"Host": self.host} | (headers or {}))
            response = connection.getresponse()
            response.body = response.read()
            return response

    def follow(self, target):
        return self.ask(target, {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Site": "cross-site"})

    def cookie(self):
        return {"Cookie": self.follow(f"/?{self.query}").headers["Set-Cookie"].partition(";")[0]}


@pytest.fixture(scope="module")
def embedder():
    with MockServer({"/": "<title>host</title>"}) as server:
        yield server


@pytest.fixture(scope="module")
def box(module_hutch, embedder):
    sandbox = module_hutch.start(
        "box",
        *("--mount", "/tmp/checkout", "--mount", f"{shutil.which('node')}:/tmp/node"),
        *("--mount", "/tmp/checkout/node_modules", "--embed-origin", embedder.url.upper() + "/"),
    )
    for address, port in (("127.0.0.1", 5173), ("::1", 5174)):
        sandbox.exec("/tmp/node", CLIENTS / "dev_server.cjs", address, port, flags=["--detach"])
    wait_until(lambda: seen(sandbox).count("listening") == 2, "the servers")
    return sandbox


@pytest.fixture(scope="module")
def browser(module_hutch):
    with own_browser() as remote:
        yield remote


@pytest.fixture
def link(box):
    return Link(box, 5173)


def seen(sandbox):
    return sandbox.hutch.run("logs", sandbox.name).stdout


@pytest.mark.parametrize("port", [5173, 5174])
def test_a_strict_dev_server_works_and_sees_no_credential(box, browser, port):
    link = Link(box, port)
    result = browser(f"""
        const page = await browser.newPage();
        await page.goto("{link.origin}/a/b?x=1&{link.query}&y=%20#part");
        const result = {{
            url: page.url(),
            text: await page.innerText("h1"),
            visible: await page.evaluate(
                () => (document.cookie = "own=1; path=/", document.cookie)),
            echo: await page.evaluate({ECHO}, "ws://{link.host}/hot"),
            posted: await page.evaluate(
                () => fetch("/echo", {{method: "POST", body: "up"}}).then((r) => r.text())),
        }};
        await page.close();
        return result;""")
    assert result == {
        "url": f"{link.origin}/a/b?x=1&y=%20#part",
        "text": "served",
        "visible": "own=1",
        "echo": "echo hello",
        "posted": "up",
    }
    heads = seen(box)
    assert '"cookie":"own=1"' in heads and f'"referer":"http://localhost:{port}/a/b?' in heads
    for secret in ("hutch_", link.token, link.cookie()["Cookie"][-32:], link.host):
        assert secret not in heads


def test_other_pages_get_nothing(box, browser, embedder, link):
    other = Link(box, 5174)
    viewer_origin = f"http://127.0.0.1:{link.port}/"
    results = browser(f"""
        const page = await browser.newPage(), results = [];
        await page.goto("{link.url}");
        for (const url of {json.dumps([other.url, embedder.url, viewer_origin])}) {{
            await page.goto(url);
            results.push(await page.evaluate({ECHO}, "ws://{link.host}/stolen?{link.query}"));
            await page.evaluate(async (url) => {{
                for (const method of ["GET", "POST"])
                    for (const mode of ["cors", "no-cors"])
                        await fetch(url, {{method, mode, credentials: "include"}}).catch(() => 0);
            }}, "{link.origin}/stolen?{link.query}");
        }}
        await page.close();
        return results;""")
    assert results == ["refused"] * 3
    assert "stolen" not in seen(box)


def test_only_an_allowed_origin_can_frame_it(browser, embedder, link, http_server):
    stranger = http_server({"/": "<title>stranger</title>"})
    titles = browser(f"""
        const page = await browser.newPage(), titles = [];
        for (const url of ["{embedder.url}", "{stranger.url}"]) {{
            await page.goto(url);
            await page.evaluate((src) => new Promise((onload) => document.body.append(
                Object.assign(document.createElement("iframe"), {{src, onload}}))), "{link.url}");
            titles.push(await page.frames()[1].title());
        }}
        await page.close();
        return titles;""")
    assert titles[0] == "dev" and titles[1] != "dev"


def test_curl_works_with_the_link_and_then_with_its_cookie(box, link, tmp_path):
    assert box.hutch.run("port", "box", 5173).stdout == link.url + "\n"
    curl = ["curl", "-fsS", "-b", tmp_path / "jar", "-c", tmp_path / "jar"]
    for url in (link.url, f"{link.origin}/next"):
        assert b"served" in subprocess.check_output([*curl, url], timeout=20)
    assert link.token not in seen(box)


def test_each_name_has_its_own_credentials(box, link):
    other = Link(box, 5174)
    assert link.ask("/").status == 403
    assert link.ask(f"/?{other.query}").status == 403
    assert link.ask(f"/?{link.query}0").status == 403
    assert link.ask("/", other.cookie()).status == 403
    for host in (
        link.host.replace("p5173", "p5174"),
        link.host.replace("localhost", "example.com"),
    ):
        assert link.ask(f"/?{link.query}", {"Host": host}).status == 403
    shadowed = {"Cookie": f"hutch_access=wrong; {link.cookie()['Cookie']}"}
    assert link.ask("/", shadowed | {"Host": link.host.upper()}).status == 200


def test_every_request_on_a_connection_is_checked(box, link):
    other, cookie = Link(box, 5174), link.cookie()
    for second in ({}, cookie | {"Origin": other.origin}, cookie | {"Host": other.host}):
        with link.connect() as connection:
            first = link.ask("/", cookie, connection=connection)
            assert first.status == 200 and not first.will_close
            assert link.ask("/", second, "POST", connection=connection).status == 403
    with link.connect() as connection:
        assert link.ask("/", cookie, connection=connection).status == 200
        assert other.ask("/", other.cookie(), connection=connection).status == 200


@pytest.mark.parametrize("path", ["//example.com/", "/\\example.com/"])
def test_the_redirect_stays_on_the_origin(browser, link, path):
    assert link.follow(f"{path}?{link.query}").headers["Location"] == f"/.{path}"
    landed = browser(f"""
        const page = await browser.newPage();
        await page.goto({json.dumps(f"{link.origin}{path}?{link.query}")});
        const url = page.url();
        await page.close();
        return url;""")
    assert landed == f"{link.origin}//example.com/"


def test_a_server_cannot_reach_past_its_own_name(link):
    sent = [
        ("Set-Cookie", "hutch_access=x; Path=/"),
        ("Set-Cookie", "=hutch_access_framed=x"),
        ("Set-Cookie", "domain=1; dOmAiN = localhost; Path=/"),
        ("Clear-Site-Data", '"cookies"'),
        ("Connection", "Content-Security-Policy"),
        ("Location", "http://127.0.0.1:5173/next?a=b"),
    ]
    headers = link.ask(f"/headers?{urlencode(sent)}", link.cookie()).headers
    assert headers.get_all("Set-Cookie") == ["domain=1; Path=/"]
    assert "Clear-Site-Data" not in headers
    assert headers["Content-Security-Policy"].startswith("frame-ancestors 'self' http://127.0.0.1:")
    assert headers["Location"] == f"{link.origin}/next?a=b"


def test_bodies_stream(link):
    cookie, data = link.cookie(), os.urandom(100_000)
    assert link.ask("/echo", cookie, "PUT", data).body == data
    with link.connect() as connection:
        connection.request("GET", "/slow", headers={"Host": link.host} | cookie)
        response = connection.getresponse()
        assert response.readline() == b"first\n"
        link.ask("/release", cookie)
        assert response.read() == b"second\n"


def test_nothing_listening_is_a_clear_502(box):
    link = Link(box, 5999)
    response = link.ask(f"/?{link.query}")
    assert response.status == 502
    assert b'nothing answers on port 5999 in sandbox "box"' in response.body


def test_hutchs_own_ports_are_refused(box):
    for port in (3128, 3129):
        assert "Hutch itself" in box.hutch.error("port", "box", port, status=2)["message"]
    assert box.hutch.error("call", "box", "port", "{}")["code"] == "not_found"
    box.hutch.run("browser", "start", "--session-id", "web")
    log = box.hutch.run("logs", "web", "browser").stdout
    debugging = urlsplit(log.partition("DevTools listening on ")[2].split()[0]).port
    assert box.hutch.error("port", "web", debugging)["code"] == "denied"
    box.hutch.run("rm", "web")


def test_a_link_outlives_the_keeper_but_not_a_stop(module_hutch, http_server):
    server = http_server({"/": "up"})
    sandbox = module_hutch.start("brief", "--host-port", server.port)
    link = Link(sandbox, server.port)
    cookie = link.cookie()
    os.kill(sandbox.status()["keeper_pid"], signal.SIGKILL)
    wait_until(lambda: module_hutch.run("exec", "brief", "--", "true", status=None).returncode == 0)
    assert link.ask("/", cookie).body == b"up"
    module_hutch.run("stop", "brief")
    module_hutch.start("brief")
    fresh = Link(sandbox, server.port)
    assert fresh.ask("/", cookie).status == fresh.ask(f"/?{link.query}").status == 403


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--embed-origin", "*"),
        ("--embed-origin", "https://a.example; script-src *"),
        ("--embed-origin", "https://a.example/page"),
        ("--public-url", "http://box.example.com"),
        ("--public-url", "https://192.0.2.1"),
    ],
)
def test_a_bad_origin_is_refused(module_hutch, flag, value):
    error = module_hutch.error("start", "never", flag, value, status=2)
    assert error["code"] == "invalid_argument" and flag in error["message"] and error["hint"]
