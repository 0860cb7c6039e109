"""Who may reach the browser, and by which URLs."""

import contextlib
import json
import socket
import struct
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest

from harness import MockServer, wait_until
from harness.browser import Browser, Cdp, Remote, handshake

INSIDE = "ws://127.0.0.1:3129/cdp"
SEND_INSIDE = """
import socket, sys
with socket.create_connection(("127.0.0.1", 3129), 10) as connection:
    connection.sendall(sys.stdin.buffer.read())
    print(connection.makefile("rb").readline().split()[1].decode())
"""


@pytest.fixture(scope="module")
def browser(module_hutch):
    with MockServer({"/": "<title>shared</title>"}) as site:
        yield Browser(module_hutch, "shared", "--host-port", site.port, "--url", site.url)


def fetch(url, method="GET", **headers):
    request = urllib.request.Request(url.replace("ws:", "http:", 1), None, headers, method=method)
    try:
        answer = urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def handshake_status(url, **headers):
    with Cdp(url, **headers) as cdp:
        return cdp.status


def connect(browser):
    return socket.create_connection(("127.0.0.1", urlsplit(browser.cdp_url).port), timeout=15)


@pytest.mark.parametrize("path", ["/json/version", "/json/version/"])
def test_version_leads_back_to_the_gateway(browser, path):
    version = json.loads(fetch(browser.cdp_url + path)[1])
    assert version["webSocketDebuggerUrl"] == browser.cdp_url
    with Cdp(version["webSocketDebuggerUrl"]) as cdp:
        assert cdp.call("Browser.getVersion")["product"] == version["Browser"]


@pytest.mark.parametrize("path", ["/json", "/json/list", "/json/list/"])
def test_every_listed_url_connects(browser, path):
    (tab,) = json.loads(fetch(browser.cdp_url + path)[1])
    assert [key for key in tab if key.endswith("Url")] == ["webSocketDebuggerUrl"]
    with Cdp(tab["webSocketDebuggerUrl"]) as cdp:
        assert cdp.call("Runtime.evaluate", expression="6 * 7")["result"]["value"] == 42


def test_tabs_open_and_close_over_http(browser):
    tab = json.loads(fetch(browser.cdp_url + "/json/new?about:blank", "PUT")[1])
    assert handshake_status(tab["webSocketDebuggerUrl"]) == 101
    assert fetch(f"{browser.cdp_url}/json/close/{tab['id']}")[0] == 200
    wait_until(lambda: tab["id"] not in fetch(browser.cdp_url + "/json")[1], "the tab to close")
    assert json.loads(fetch(browser.cdp_url + "/json/protocol")[1])["domains"]


def test_urls_follow_a_forwarded_port(browser):
    version = json.loads(fetch(browser.cdp_url + "/json/version", Host="localhost:9222")[1])
    assert version["webSocketDebuggerUrl"] == "ws://localhost:9222" + urlsplit(browser.cdp_url).path


def test_playwright_connects_by_http(browser):
    with Remote("playwright", browser.cdp_url.replace("ws:", "http:")) as remote:
        assert remote("return browser.contexts()[0].pages()[0].url()").startswith("http://127.")


def test_wrong_tokens_are_refused(browser, module_hutch):
    base, _, token = browser.cdp_url.rpartition("/")
    other = Browser(module_hutch, "other").cdp_url.rpartition("/")[2]
    module_hutch.run("rm", "other")
    for wrong in ["", "/", f"/{other}", f"/{token[:-1]}", f"/{token}0", f"/{'0' * len(token)}"]:
        assert handshake_status(base + wrong) == 403
        assert fetch(f"{base}{wrong}/json/version")[0] == 403
    assert fetch(base.removesuffix("/cdp") + "/json/version")[0] == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "site.example"},
        {"Host": "127.0.0.1.site.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
    ids=str,
)
def test_foreign_sources_are_refused(browser, headers):
    assert handshake_status(browser.cdp_url, **headers) == 403
    assert fetch(browser.cdp_url + "/json/list", **headers)[0] == 403
    inside = browser.exec("python3", "-c", SEND_INSIDE, input=handshake(INSIDE, **headers))
    assert inside.stdout == "403\n"


def test_programs_inside_need_no_token(browser):
    assert browser.sh("echo $HUTCH_CDP_URL") == INSIDE + "\n"
    assert browser.exec("python3", "-c", SEND_INSIDE, input=handshake(INSIDE)).stdout == "101\n"
    version = json.loads(browser.sh("curl -sf http://127.0.0.1:3129/cdp/json/version"))
    assert version["webSocketDebuggerUrl"] == INSIDE


def test_a_page_in_the_browser_cannot_use_it(browser):
    with Cdp(browser.cdp_url) as cdp:
        outcome = cdp.evaluate(f"""new Promise(resolve => {{
            const socket = new WebSocket("{INSIDE}");
            socket.onopen = socket.onerror = event => resolve(event.type);
        }})""")
    assert outcome == "error"


def test_no_browser_is_a_503(sandbox):
    answer = sandbox.sh("curl -si http://127.0.0.1:3129/cdp/json/version")
    assert answer.startswith("HTTP/1.1 503")
    assert "hutch browser start --session-id box" in answer


def test_idle_connections_do_not_lock_clients_out(browser):
    with Cdp(browser.cdp_url) as earlier, contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(connect(browser)).sendall(b"GET /")
        with Cdp(browser.cdp_url) as later:
            assert later.tabs() == earlier.tabs()


@pytest.mark.parametrize(
    ("head", "status"),
    [(b"\x16\x03\x01 hello\r\n\r\n", b"400"), (b"GET /" + b"a" * 100_000, b"413")],
    ids=["garbage", "endless"],
)
def test_bad_heads_get_an_answer(browser, head, status):
    with connect(browser) as connection, connection.makefile("rb") as answer:
        connection.sendall(head)
        assert answer.readline().split()[1] == status


def test_a_refused_head_request_gets_no_body(browser):
    with connect(browser) as connection, connection.makefile("rb") as answer:
        connection.sendall(b"HEAD /nothing HTTP/1.1\r\nHost: localhost\r\n\r\n")
        head, body = answer.read().split(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"404", b"")


def test_large_and_fragmented_messages_cross(browser):
    text = "0123456789" * 1_000_000
    with Cdp(browser.cdp_url) as cdp:
        assert cdp.evaluate(f"'{text}'") == text
        cdp.send_frame(b'{"id": 900, "meth', first_byte=0x01)
        cdp.send_frame(b'od": "Browser.getVersion"}', first_byte=0x80)
        assert "Chrome" in cdp.receive()["result"]["product"]


def test_a_message_past_the_limit_ends_only_its_connection(browser):
    with Cdp(browser.cdp_url) as good, Cdp(browser.cdp_url) as bad:
        bad.socket.sendall(struct.pack(">BBQI", 0x81, 0xFF, 1 << 30, 0) + b"{")
        assert bad.input.read() == b""
        assert good.tabs()
