"""What a browser's tools answer fits what a model's client passes on, and no argument is idle."""

import json

import pytest

from harness.browser import Browser


@pytest.fixture(scope="module")
def web(module_hutch):
    return Browser(module_hutch, "web")


@pytest.fixture
def browser(web):
    web.reset_tabs()
    return web


def over_mcp(browser, tool, **arguments):
    """The result's JSON and its text."""
    params = {"name": tool, "arguments": arguments}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    answer = browser.hutch.run("mcp", browser.name, input=call + "\n").json()
    first, *rest = (block["text"] for block in answer["result"]["content"])
    assert 20_000 < len("\n".join([first, *rest])) <= 40_000
    return json.loads(first), "".join(rest)


def test_a_long_value_is_cut_only_for_a_model(browser):
    expression = "['é\"'.repeat(50000)]"
    result, text = over_mcp(browser, "browser_evaluate", expression=expression)
    assert (result["truncated"], result["size"], "value" in result) == (True, 200_004, False)
    assert text.startswith('["é\\"é')
    assert browser.call("browser_evaluate", expression=expression) == {"value": ['é"' * 50000]}


def test_the_console_keeps_its_latest_messages(browser):
    log = "for (let i = 0; i < 150; i++) console.log(i + '\"'.repeat(999))"
    browser.call("browser_evaluate", expression=log)
    result, _ = over_mcp(browser, "browser_console")
    numbers = [int(message["text"].strip('"')) for message in result["messages"]]
    assert numbers == list(range(result["dropped"], 150))


def test_a_page_with_a_long_title_and_address_is_read_whole_in_parts(browser):
    script = "document.title='t'.repeat(8000);document.write('<p>word</p>'.repeat(12000))"
    browser.call(
        "browser_navigate", url=f"data:text/html,<script>{script}</script><!--{'u' * 8000}"
    )
    result, text = over_mcp(browser, "browser_read", format="text")
    rest = browser.call("browser_read", format="text", offset=result["next_offset"])
    while "next_offset" in rest:
        text += rest["text"]
        rest = browser.call("browser_read", format="text", offset=rest["next_offset"])
    assert (text + rest["text"]).count("word") == 12000


def test_text_for_a_dialog_that_takes_none_is_refused(browser):
    browser.call("browser_navigate", url="data:text/html,<script>confirm('sure?')</script>")
    assert "text" in browser.refusal("browser_dialog", accept=True, text="yes")["message"]
    browser.call("browser_dialog", accept=True)
