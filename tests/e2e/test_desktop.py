"""The desktop, and the browser on it."""

import io
import os
import signal

from PIL import Image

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
    assert hutch.json("desktop", "stop", "desk")["state"] == "gone"
