"""Navigation, tabs, scripts and the console, on both engines."""

import pytest

from harness import MockServer, Response, wait_until
from harness.browser import Browser, Cdp

ROUTES = {
    "/a": "<title>A</title><script>first = [innerWidth, innerHeight]</script><p id=p>hi</p>",
    "/b": "<title>B</title><img src=/a><script>onload = () => document.title += ' loaded'</script>",
    "/framed": "<title>F</title><iframe src=/a></iframe>",
    "/moved": Response(status=302, headers={"Location": "/a"}),
    "/lost": Response("<title>Lost</title>" + " " * 600, status=404),
    "/file": Response("x", headers={"Content-Disposition": "attachment; filename=x.bin"}),
}


@pytest.fixture(scope="module")
def site():
    with MockServer(ROUTES) as server:
        yield server


@pytest.fixture(scope="module", params=["shell", "full"])
def shared_browser(request, module_hutch, site):
    options = ["--engine", request.param, "--size", "900x500", "--host-port", site.port]
    browser = Browser(module_hutch, "web", *options, "--net", "none")
    yield browser
    module_hutch.run("rm", browser.name)


@pytest.fixture
def browser(shared_browser):
    shared_browser.reset_tabs()
    return shared_browser


def value(browser, expression):
    return browser.call("browser_evaluate", expression=expression)["value"]


def go(browser, **arguments):
    result = browser.call("browser_navigate", **arguments)
    return result["url"], result["title"], result["status"]


def tabs(browser, **arguments):
    return browser.call("browser_tabs", **arguments)["tabs"]


def test_navigation_reports_where_it_ended(browser, site):
    assert go(browser, url=f"{site.url}/b") == (f"{site.url}/b", "B loaded", 200)
    assert go(browser, url=f"{site.url}/moved") == (f"{site.url}/a", "A", 200)
    assert go(browser, url=f"{site.url}/a#p") == (f"{site.url}/a#p", "A", 200)
    assert go(browser, url=f"{site.url}/lost") == (f"{site.url}/lost", "Lost", 404)
    assert go(browser, url=f"{site.url}/no-body")[::2] == (f"{site.url}/no-body", 404)
    assert go(browser, url=f" localhost:{site.port}/a\n")[0] == f"http://localhost:{site.port}/a"
    assert go(browser, url="about:blank") == ("about:blank", "", None)


def test_history(browser, site):
    tabs(browser, action="new")
    for to in ("back", "forward"):
        assert browser.refusal("browser_navigate", to=to)["code"] == "not_found"
    pages = [go(browser, url=site.url + path) for path in ("/a", "/a#p", "/lost", "/b")]
    assert [go(browser, to="back") for _ in range(3)] == pages[2::-1]
    assert [go(browser, to="forward") for _ in range(3)] == pages[1:]
    value(browser, "window.mark = 1")
    assert go(browser, to="reload") == pages[-1]
    assert value(browser, "window.mark") is None
    tabs(browser, action="close")


def test_going_back_in_a_frame(browser, site):
    page = go(browser, url=f"{site.url}/framed")
    move = """new Promise(resolve => {
        document.querySelector('iframe').onload = resolve; frames[0].location = '/b' })"""
    value(browser, move)
    assert go(browser, to="back") == page
    assert value(browser, "frames[0].document.title") == "A"


def test_a_download_leaves_the_tab_where_it_was(browser, site):
    go(browser, url=f"{site.url}/a")
    result = browser.call("browser_navigate", url=f"{site.url}/file")
    assert result == {"url": f"{site.url}/a", "title": "A", "status": 200, "download": True}


def test_failed_navigations_name_the_cause(browser):
    for arguments in ({}, {"url": "about:blank", "to": "back"}, {"url": "http://"}, {"url": " "}):
        error = browser.refusal("browser_navigate", **arguments)
        assert error["code"] == "invalid_argument" and "url" in error["message"]
    for url, cause in [
        ("http://denied.example/", "network"),
        ("denied.example", "https://denied.example: net::ERR_TUNNEL_CONNECTION_FAILED"),
        ("localhost:4444", "ERR_CONNECTION_REFUSED"),
    ]:
        for arguments in ({"url": url}, {"to": "reload"}):
            error = browser.refusal("browser_navigate", **arguments)
            assert error["code"] == "unavailable"
            assert cause in error["message"].replace("/:", ":")


def test_tabs_open_switch_and_close(browser, site):
    go(browser, url=f"{site.url}/a")
    first, second = tabs(browser, action="new", url=f"{site.url}/b")
    assert first == {"id": first["id"], "url": f"{site.url}/a", "title": "A", "active": False}
    assert (second["title"], second["active"]) == ("B loaded", True)
    assert [tab["active"] for tab in tabs(browser, action="select", id=first["id"])] == [
        True,
        False,
    ]
    assert value(browser, "document.title += '!'") == "A!"
    assert tabs(browser, action="close", id=second["id"]) == [
        first | {"title": "A!", "active": True}
    ]
    assert browser.refusal("browser_tabs", action="select", id=second["id"])["code"] == "not_found"
    for arguments in ({"action": "select"}, {"url": "about:blank"}, {"id": first["id"]}):
        assert browser.refusal("browser_tabs", **arguments)["code"] == "invalid_argument"


def test_the_browser_outlives_its_last_tab(browser, site):
    assert tabs(browser, action="close") == []
    assert browser.screenshot().colour == "ffffff"
    assert browser.refusal("browser_evaluate", expression="1")["code"] == "unavailable"
    assert browser.refusal("browser_navigate", to="reload")["code"] == "unavailable"
    assert browser.refusal("browser_tabs", action="close")["code"] == "not_found"
    assert go(browser, url=f"{site.url}/a")[1] == "A"
    assert value(browser, "first") == [900, 500]


def test_tools_follow_popups_and_the_tabs_of_other_clients(browser, site):
    go(browser, url=f"{site.url}/b")
    value(browser, "new Promise(resolve => open('/a').onload = resolve).then(() => 0)")
    assert value(browser, "first") == [900, 500]
    with Cdp(browser.cdp_url) as cdp:
        created = cdp.call("Target.createTarget", url=f"{site.url}/a?other")
        wait_until(lambda: tabs(browser)[-1]["title"] == "A", "the tab to load")
        assert value(browser, "[location.search, first]") == ["?other", [900, 500]]
        cdp.call("Target.closeTarget", **created)
    wait_until(lambda: len(tabs(browser)) == 2, "the tab to close")
    tabs(browser, action="close")
    assert value(browser, "document.title") == "B loaded"


def test_a_script_that_outruns_the_size_override_sees_the_same_size(browser):
    with Cdp(browser.cdp_url) as cdp:
        (tab,) = cdp.tabs()
        attached = cdp.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
        # A client can lift another's override only by way of one of its own.
        metrics = {"width": 0, "height": 0, "deviceScaleFactor": 2, "mobile": False}
        cdp.call("Emulation.setDeviceMetricsOverride", attached["sessionId"], **metrics)
        cdp.call("Emulation.clearDeviceMetricsOverride", attached["sessionId"])
    sizes = value(browser, "[innerWidth, innerHeight, screen.width, screen.height]")
    tabs(browser, action="close")
    assert sizes == [900, 500, 900, 500]


def test_a_crashed_tab_recovers_by_navigation(browser, site):
    for way_out in ({"to": "reload"}, {"url": f"{site.url}/a"}):
        go(browser, url=f"{site.url}/a")
        with Cdp(browser.cdp_url) as cdp:
            (tab,) = cdp.tabs()
            session = cdp.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
            crash = (
                b'{"id":9,"method":"Page.crash","sessionId":"%s"}' % session["sessionId"].encode()
            )
            cdp.send_frame(crash)
            error = browser.refusal("browser_evaluate", expression="new Promise(() => {})")
        assert error["code"] == "unavailable" and "crashed" in error["message"]
        assert tabs(browser)[0]["crashed"]
        assert go(browser, **way_out)[1] == "A"
        assert value(browser, "first") == [900, 500]


def test_values(browser, site):
    go(browser, url=f"{site.url}/a")
    for expression, expected in {
        "undefined": None,
        "NaN": "NaN",
        "2n ** 64n": "18446744073709551616n",
        "'é\\ud800'": "é\ufffd",
        "'a\\0b'": "a\0b",
        "Symbol('s')": "Symbol(s)",
        "x => x": "x => x",
        "p": '<p id="p">hi</p>',
        "new Promise(resolve => setTimeout(resolve, 1, {a: [1.5, true]}))": {"a": [1.5, True]},
        "let c = {n: await 1}; c.self = c; c": {"n": 1, "self": "[Circular]"},
        "let c = [1]; [c, c]": [[1], [1]],
        "[undefined, -Infinity, 1n, window]": [None, "-Infinity", "1n", "[Window]"],
        "[new Date(0), new Set([1]), new Map([[1, 2]])]": [
            "1970-01-01T00:00:00.000Z",
            [1],
            [[1, 2]],
        ],
        "document.querySelectorAll('p')": ['<p id="p">hi</p>'],
    }.items():
        assert value(browser, expression) == expected, expression


def test_scripts_that_fail(browser):
    for expression, code, words in [
        ("throw new TypeError('oops')", "invalid_argument", "TypeError: oops"),
        ("Promise.reject('nope')", "invalid_argument", "nope"),
        ("throw 0", "invalid_argument", "threw 0"),
        ("1 +", "invalid_argument", "SyntaxError"),
        ("'x'.repeat(5 << 20)", "too_large", "expression"),
        ("new Array(1e9)", "too_large", "expression"),
    ]:
        error = browser.refusal("browser_evaluate", expression=expression)
        assert error["code"] == code and words in error["message"], expression


@pytest.mark.parametrize("endless", ["for (;;);", "await 0; for (;;);", "new Promise(() => {})"])
def test_an_endless_script_leaves_the_tab_usable(browser, endless):
    value(browser, "window.kept = 7")
    error = browser.refusal("browser_evaluate", expression=endless, timeout_ms=200)
    assert error["code"] == "timeout"
    assert value(browser, "new Promise(resolve => setTimeout(resolve, 0, kept))") == 7


def console(browser):
    return browser.call("browser_console")


def test_console_has_messages_errors_and_failed_requests(browser, site):
    site.routes["/noisy"] = """<script>console.warn('%cfirst %d', 'color: red', 1, true, null)
        </script><script>null.x</script><img src=/absent><img src=http://localhost:4444/>"""
    tabs(browser, action="new", url=f"{site.url}/noisy")
    messages = console(browser)["messages"]
    (first,) = (message for message in messages if message["source"] == "console")
    assert first == {
        "level": "warning",
        "source": "console",
        "text": "first 1 true null",
        "url": f"{site.url}/noisy",
        "line": 1,
    }
    assert any(m["source"] == "exception" and "TypeError" in m["text"] for m in messages)
    failed = {m["url"]: m["text"] for m in messages if m["source"] == "network"}
    assert "404" in failed[f"{site.url}/absent"]
    assert "ERR_CONNECTION_REFUSED" in failed["http://localhost:4444/"]
    value(browser, "console.log({a: 1, b: 'c'}, [2])")
    assert "{a: 1, b: c} [2]" in [message["text"] for message in console(browser)["messages"]]
    tabs(browser, action="close")
    assert first not in console(browser)["messages"]


def test_console_floods_are_bounded(browser):
    tabs(browser, action="new")
    value(browser, "for (let i = 0; i < 1000; i++) console.log(i, 'x'.repeat(3000))")
    wait_until(lambda: console(browser)["dropped"] == 800, "the flood to arrive")
    texts = [message["text"] for message in console(browser)["messages"]]
    assert [int(text.split()[0]) for text in texts] == list(range(800, 1000))
    assert {len(text) for text in texts} == {2001}

    def logs_again():
        value(browser, "console.log('after')")
        return console(browser)["messages"][-1]["text"] == "after"

    value(browser, "console.log('x'.repeat(8 << 20))")
    wait_until(logs_again, "the console to recover")
    tabs(browser, action="close")


@pytest.mark.parametrize("shared_browser", ["shell"], indirect=True)
def test_a_huge_event_does_not_fail_the_browser(browser, site):
    tabs(browser, action="new", url=site.url)
    # Each of these characters takes six bytes in the event that names the frame.
    script = """new Promise(resolve => document.body.append(Object.assign(
        document.createElement('iframe'),
        {name: '\\xe9'.repeat(23e6), onload: () => resolve(7)})))"""
    assert value(browser, script) == 7
    tabs(browser, action="close")
