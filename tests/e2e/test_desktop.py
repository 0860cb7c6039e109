"""The desktop, and the browser on it."""

import io
import json
import os
import signal

from PIL import Image

from harness import processes
from harness.browser import Browser
from harness.runner import Sandbox
from harness.waiting import wait_until


def test_a_desktop_is_drawn_shares_its_browser_and_fails_with_xvnc(hutch):
    hutch.run("desktop", "start", "--session-id", "desk", "--net", "none")
    desk = Sandbox(hutch, "desk")
    screen = Image.open(io.BytesIO(hutch.run("screenshot", "desk", "-o", "-").stdout_bytes))
    assert screen.convert("RGB").getpixel((880, 510)) == (0xFF, 0xE3, 0xB8)  # the wallpaper's sun
    assert screen.convert("RGB").getpixel((640, 780)) == (0x14, 0x1A, 0x2B)  # the panel
    other_size = hutch.error("browser", "start", "--session-id", "desk", "--size", "800x600")
    assert other_size["code"] == "already_exists"

    desk.sh("echo '<title>opened</title>' > a.html; xdg-open a.html")
    wait_until(lambda: desk.status()["services"].get("browser", {}).get("status") == "ready")
    wait_until(lambda: [tab["title"] for tab in desk.call("browser_tabs")["tabs"]] == ["opened"])
    desk.call("computer_key", keys="Control+w")
    wait_until(lambda: desk.status()["services"]["browser"]["status"] == "stopped")
    desk.call("computer_click", x=22, y=778)
    wait_until(lambda: desk.status()["services"]["browser"]["status"] == "ready")

    (xvnc,) = hutch.processes("Xtigervnc")
    os.kill(xvnc.pid, signal.SIGKILL)
    failed = {"status": "failed", "detail": "Xvnc was killed by SIGKILL"}
    wait_until(lambda: desk.status()["services"] == {"desktop": failed, "browser": failed})
    assert desk.refusal("computer_screenshot")["message"] == failed["detail"]
    hutch.run("desktop", "start", "--session-id", "desk")
    assert hutch.json("desktop", "stop", "desk")["services"]["desktop"]["status"] == "stopped"
    assert "opened" in desk.sh("cat a.html")
    assert not hutch.processes("Xtigervnc")


def start_desktop(hutch, *options):
    hutch.run("desktop", "start", "--session-id", "desk", "--size", "800x600", *options)
    return Sandbox(hutch, "desk")


def statuses(sandbox):
    return {name: entry["status"] for name, entry in sandbox.status()["services"].items()}


def test_the_panel_opens_each_program_also_after_a_keeper_restart(hutch):
    desk = start_desktop(hutch, "--shared-control")
    before = desk.status()
    os.kill(before["keeper_pid"], signal.SIGKILL)
    wait_until(lambda: not processes.alive(before["keeper_pid"]), "the keeper's end")
    wait_until(lambda: desk.status()["services"] == before["services"], "the same URLs")
    for x, program in (66, "xfce4-terminal"), (110, "thunar"), (154, "mousepad"):
        desk.call("computer_click", x=x, y=578)
        search = ["xdotool", "search", "--sync", "--onlyvisible", "--class", program]
        assert desk.exec(*search, flags=["--timeout", "30s"]).stdout
    assert "xfce4-panel" in desk.sh("xfconf-query --list")
    assert [entry["name"] for entry in hutch.json("desktop", "list")] == ["desk"]
    assert (
        hutch.json("desktop", "open", "desk")["url"] == before["services"]["desktop"]["viewer_url"]
    )


def test_the_icon_uses_the_desktops_profile_and_no_page_can(hutch):
    desk = start_desktop(hutch, "--profile-id", "work")
    launch = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-X", "POST"]
    origin = ["-H", "Origin: http://localhost:8000"]
    assert desk.exec(*launch, *origin, "http://127.0.0.1:3129/launch").stdout == "403"
    assert "browser" not in statuses(desk)
    desk.call("computer_click", x=22, y=578)
    wait_until(lambda: statuses(desk).get("browser") == "ready", "the browser", timeout=60)
    assert desk.status()["services"]["browser"]["profile_id"] == "work"
    hutch.run("desktop", "stop", "desk")
    wait_until(lambda: statuses(desk)["browser"] == "stopped", "the browser to go with it")


def test_a_desktop_comes_and_goes_under_a_live_browser(hutch):
    browser = Browser(hutch, "desk", "--live", "--size", "800x600")
    assert statuses(start_desktop(hutch)) == {"browser": "ready", "desktop": "ready"}
    hutch.run("desktop", "stop", "desk")
    assert statuses(browser) == {"browser": "ready", "desktop": "stopped"}
    browser.call("browser_navigate", url="data:text/html,<body bgcolor=123456>")
    wait_until(lambda: browser.screenshot().colour == "123456", "the page on the display")


def test_a_headless_browser_is_in_a_desktops_way(hutch):
    Browser(hutch, "desk")
    error = hutch.error("desktop", "start", "--session-id", "desk")
    assert error["code"] == "already_exists" and "hutch browser stop desk" in error["hint"]


def test_missing_programs_are_listed_together(hutch):
    box = hutch.start("desk", "-e", "PATH=/home/agent/bin")
    box.exec(
        "/bin/sh",
        "-c",
        "/bin/cp -rs /usr/bin/ ~/bin; cd ~/bin; /bin/rm Xtigervnc Xvnc xfwm4 mousepad",
    )
    error = hutch.error("desktop", "start", "--session-id", "desk")
    assert all(name in error["message"] for name in ("vnc", "xfwm4", "mousepad"))
    assert all(
        name in error["hint"] for name in ("apt-get install", "tigervnc", "xfwm4", "mousepad")
    )


def test_a_desktop_takes_the_screen_only_once_a_headless_browser_has_gone(hutch):
    hutch.start("web", "--net", "none")
    browser = Browser(hutch, "web")
    browser.call(
        "browser_evaluate", expression="void (onkeydown = () => (document.title = 'typing'))"
    )
    keys = hutch.popen("--json", "call", "web", "computer_type", json.dumps({"text": "a" * 10000}))
    wait_until(
        lambda: browser.call("browser_evaluate", expression="document.title")["value"] == "typing"
    )
    browser.sh("kill -STOP $(pgrep chrom)")
    hutch.popen("browser", "stop", "web")
    wait_until(lambda: browser.service()["status"] == "stopped")
    keeper = browser.status()["keeper_pid"]

    hutch.run("desktop", "start", "--session-id", "web")
    assert browser.sh("pgrep chrom || true") == ""
    assert "error" in json.loads(keys.communicate(timeout=30)[0])
    assert browser.status()["keeper_pid"] == keeper
