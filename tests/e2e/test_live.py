"""A browser on a display of its own."""

from harness.browser import Browser
from harness.waiting import wait_until


def test_a_live_browser_fills_the_display_and_follows_the_selected_tab(hutch):
    browser = Browser(
        hutch, "live", "--live", "--net", "none", "--url", "data:text/html,<title>one</title>"
    )

    def evaluate(expression):
        return browser.call("browser_evaluate", expression=expression)["value"]

    # One pixel lies off the screen, as Chromium shrinks a window of the screen's own size.
    assert evaluate("[screenX, screenY, outerWidth, outerHeight]") == [0, 0, 1281, 801]
    browser.call("browser_tabs", action="new", url="data:text/html,<title>two</title>")
    assert evaluate("document.title") == "two"
    browser.call("computer_click", x=150, y=20)
    wait_until(lambda: evaluate("document.title") == "one")
    browser.kill_keeper()
    assert browser.service()["status"] == "ready"
    assert browser.sh("echo $DISPLAY") == ":1\n"
