"""Sandboxes' links through the one port of `hutch serve`."""

import contextlib
import json
import shutil
import socket
import ssl
from urllib.parse import urlsplit

import pytest

from harness import MockServer, wait_until
from harness.authority import Authority
from harness.browser import handshake
from harness.forwarder import Forwarder, self_signed
from harness.node import CLIENTS
from harness.person import Tab, Viewer, own_browser
from harness.rfb import COLOUR, PAGE, Recorder, Rfb, tap, tapped
from harness.server import KEY, Server

WEB = "/v1/sandboxes/web"
ECHO = """() => new Promise((resolve) => {
    const socket = new WebSocket(location.origin.replace("http", "ws"));
    socket.onopen = () => socket.send("hello");
    socket.onmessage = (event) => resolve(event.data);
    socket.onerror = () => resolve("refused");
})"""


@pytest.fixture(scope="module")
def web(module_hutch):
    with MockServer({"/": PAGE}) as site:
        node = f"{shutil.which('node')}:/tmp/node"
        mounts = ["/tmp/checkout", node, "/tmp/checkout/node_modules"]
        options = [word for mount in mounts for word in ("--mount", mount)]
        sandbox = Recorder(module_hutch, "web", site, "--live", "--size", "800x600", *options)
        sandbox.exec("/tmp/node", CLIENTS / "dev_server.cjs", "127.0.0.1", 5173, flags=["--detach"])
        # Chromium says "DevTools listening on" in the same log.
        wait_until(lambda: "listening\n" in logs(sandbox), "the server inside")
        yield sandbox


@pytest.fixture(scope="module")
def front(web):
    with Server(web.hutch, "--trust") as server:
        yield server


@pytest.fixture(scope="module")
def person(module_hutch):
    with own_browser() as remote:
        yield remote


def logs(sandbox):
    return sandbox.hutch.run("logs", sandbox.name).stdout


def links(server, **headers):
    found = server.json("GET", WEB, headers=headers)["services"]["browser"]
    return found | server.json("POST", f"{WEB}/port", {"port": 5173}, headers=headers)


def get(server, url, **headers):
    """The status and the body, with no key unless one is given."""
    parts = urlsplit(url)
    headers = {"Host": parts.netloc, "Authorization": None} | headers
    with server.open("GET", f"{parts.path}?{parts.query}", headers=headers) as response:
        return response.status, response.read().decode()


def upgrade(server, url, **headers):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    if server.tls:
        client = server.tls.wrap_socket(client, server_hostname="localhost")
    with client, client.makefile("rb") as answer:
        client.sendall(handshake(url, **headers))
        return int(answer.readline().split()[1])


def use_pages(person, found):
    with contextlib.closing(Viewer(person, "{ignoreHTTPSErrors: true}")) as tab:
        tab.open(found["viewer_url"])
        tab.run("await page.goto(url)", url=found["url"])
        assert tab.run("return page.url()") == found["url"].partition("?")[0]
        assert tab.run(f"return page.evaluate({ECHO})") == "echo hello"


def test_links_work_and_outlast_the_server(web, front, person):
    found = links(front)
    assert {urlsplit(found[key]).port for key in found if key.endswith("url")} == {front.port}
    assert found["cdp_url"] in json.dumps(front.json("GET", "/v1/sandboxes"))
    front.kill()
    front.start()
    use_pages(person, found)

    listed = json.loads(get(front, found["cdp_url"] + "/json/list")[1])[0]["webSocketDebuggerUrl"]
    assert listed.startswith(found["cdp_url"] + "/devtools/page/")
    assert upgrade(front, listed) == 101
    script = """const far = await browser.browserType().connectOverCDP(url);
        const size = await far.contexts()[0].pages()[0].evaluate(
            (text) => text, "x".repeat(3e6)).then((text) => text.length);
        await far.close();
        return size;"""
    with contextlib.closing(Tab(person)) as tab:
        assert tab.run(script, url=found["cdp_url"].replace("ws:", "http:")) == 3_000_000


def test_the_display_is_rfb_over_a_websocket(web, front):
    found = links(front)
    with contextlib.closing(Rfb(found["display_url"])) as client:
        wait_until(lambda: client.colour() == COLOUR, "the page")
        client.do(tap("a"))
        web.control("human")
        client.do(tap("b"))
    assert web.input_so_far() == tapped("b")
    assert upgrade(front, found["watch_url"] + "vnc") == 404


def test_only_the_servers_own_pages_may_frame_the_viewer(front, person, http_server):
    url = links(front)["watch_url"]
    frame = f"<iframe width=900 height=650 src='{url}'></iframe>"
    with contextlib.closing(Viewer(person)) as tab:
        own = f"{front.url}/framing"
        script = "await page.route(url, (route) => route.fulfill({contentType: 'text/html', body}))"
        tab.run(script, url=own, body=frame)
        tab.open(own)
        tab.run("await page.goto(url)", url=http_server({"/": frame}).url)
        assert tab.run("return view.locator('#screen').count()") == 0


def test_the_gateway_still_judges_host_origin_and_token(front):
    found = links(front)
    for url in found["cdp_url"], found["display_url"]:
        token = urlsplit(url).path.split("/")[4]
        assert upgrade(front, url) == 101
        assert upgrade(front, url, Host="rebound.test") == 403
        assert upgrade(front, url, Origin="http://" + urlsplit(found["url"]).netloc) == 403
        assert upgrade(front, url.replace(token, "0" * 32), Authorization=f"Bearer {KEY}") == 403
    assert get(front, found["url"], Origin=front.url)[0] == 403
    for path in "/link/", "/link/web/cdp", f"/link/{'0' * 20}/cdp":
        assert get(front, front.url + path)[0] == 404
    with socket.create_connection(("127.0.0.1", front.port), 30) as raw, raw.makefile("rb") as got:
        raw.sendall(b"HEAD /link/web/cdp HTTP/1.1\r\nHost: localhost\r\n\r\n")
        head, body = got.read().split(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"404", b"")


def test_a_sandboxs_pages_and_the_api_never_share_a_name(web, front):
    found = links(front)
    origin, query = found["url"].split("/?")
    keys = {"Authorization": f"bearer {KEY}", "X-API-Key": KEY}
    for path in "/", "/healthz", "/v1/sandboxes", urlsplit(found["viewer_url"]).path:
        assert "<h1>served" in get(front, f"{origin}{path}?{query}", **keys)[1]
        assert get(front, origin + path, **keys)[0] == 403
    assert get(front, found["url"], Authorization="Bearer its-own")[0] == 200
    assert "its-own" in logs(web) and KEY not in logs(web)

    prefix = found["viewer_url"].partition("/view/")[0]
    assert get(front, f"{prefix}/?{query}")[0] == 404
    without_handle = urlsplit(web.hutch.json("port", "web", 5173)["url"]).netloc
    assert get(front, f"{prefix}/?{query}", Host=without_handle)[0] == 403


def test_links_lead_only_to_running_sandboxes_that_callers_may_use(web, front):
    path = urlsplit(links(front)["viewer_url"]).path
    with Server(web.hutch) as strict:
        assert get(strict, strict.url + path)[0] == 403

    front.json("POST", "/v1/sandboxes", {"name": "brief"})
    url = front.json("POST", "/v1/sandboxes/brief/port", {"port": 80})["url"]
    port = web.hutch.json("status", "brief")["gateway_port"]
    web.hutch.run("stop", "brief")
    with socket.create_server(("127.0.0.1", port)) as successor:
        assert "stopped" in get(front, url)[1]
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()


def test_with_tls(web, person, tmp_path):
    trust = ssl.create_default_context(cafile=Authority(tmp_path, ["localhost"]).file)
    files = ["--tls-cert", tmp_path / "server.pem", "--tls-key", tmp_path / "server.key"]
    with Server(web.hutch, "--trust", *files, tls=trust) as server:
        for host in f"127.0.0.1:{server.port}", f"box.example.com:{server.port}":
            found = links(server, Host=host)
            assert found["cdp_url"].startswith(f"wss://{host}/link/")
            version = json.loads(get(server, found["cdp_url"] + "/json/version")[1])
            assert version["webSocketDebuggerUrl"] == found["cdp_url"]
            assert upgrade(server, found["cdp_url"]) == 101
            assert get(server, found["url"])[0] == 200
        use_pages(person, found)


def test_behind_a_tls_proxy(web, person, tmp_path):
    with Forwarder(tls=self_signed(tmp_path)) as proxy:
        public = f"https://box.example.com:{proxy.port}"
        with Server(web.hutch, "--trust", "--behind-tls-proxy", "--public-url", public) as server:
            proxy.target = server.port
            found = links(server)
            assert found["viewer_url"].startswith(f"{public}/link/")
            use_pages(person, found)
            assert upgrade(server, found["cdp_url"]) == 101
            assert upgrade(server, found["cdp_url"], Host="other.example.com") == 403
