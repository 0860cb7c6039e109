"""--record-video: the file is judged by what ffmpeg can play of it."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from harness.browser import Browser
from harness.computers import KINDS, running

RED, BLUE = "data:text/html,<body bgcolor=red>", "data:text/html,<body bgcolor=blue>"


def colours(video):
    """The colour of each frame beside the pointer, without repeats."""
    command = ["ffmpeg", "-v", "quiet", "-i", video, "-vf", "crop=2:2:iw/4:ih/2,scale=1:1"]
    command += ["-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.run(command, capture_output=True, timeout=60).stdout
    seen = []
    for red, green, blue in zip(pixels[::3], pixels[1::3], pixels[2::3], strict=True):
        name = {(1, 0, 0): "red", (0, 0, 1): "blue"}.get((red // 200, green // 60, blue // 200))
        if name and seen[-1:] != [name]:
            seen.append(name)
    return seen


def video_of(sandbox):
    status = sandbox.status()
    (video,) = [entry["video"] for entry in status["services"].values() if "video" in entry]
    assert Path(video).parent == Path(status["artifacts_dir"])
    return video


@pytest.mark.parametrize("kind", KINDS)
def test_the_video_shows_each_tab_and_outlives_the_sandbox(hutch, kind):
    with running(hutch, kind, "--record-video", "--size", "801x601") as computer:
        video = video_of(computer)
        computer.call("browser_navigate", url=RED)
        wait_until(lambda: colours(video) == ["red"], "the first page in the video")
        computer.call("browser_tabs", action="new", url=BLUE)
        wait_until(lambda: colours(video) == ["red", "blue"], "the second tab in the video")
    check = subprocess.run(
        ["ffmpeg", "-v", "error", "-i", video, "-f", "null", "-"], capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, b"")


def test_the_video_plays_after_everything_was_killed(hutch):
    video = video_of(Browser(hutch, "web", "--record-video", "--url", RED))
    wait_until(lambda: colours(video), "the first fragment")
    for name in "hutch-monitor", "hutch-keeper", "hutch-guest":
        for process in hutch.processes(name)[:1]:
            os.kill(process.pid, signal.SIGKILL)
    assert colours(video) == ["red"]


def test_a_new_keeper_goes_on_in_a_new_file(hutch):
    browser = Browser(hutch, "web", "--record-video", "--url", BLUE)
    first = video_of(browser)
    browser.kill_keeper()
    second = video_of(browser)
    assert second != first
    wait_until(lambda: colours(second) == ["blue"], "the second video")
    wait_until(lambda: len(hutch.processes("ffmpeg")) == 1, "the first ffmpeg to end")


def test_a_dead_ffmpeg_shows_in_the_status_and_spares_the_browser(hutch):
    browser = Browser(hutch, "web", "--record-video")
    browser.sh("kill -KILL $(pgrep -x ffmpeg)")
    wait_until(lambda: "video_error" in browser.service(), "the report")
    assert browser.service()["status"] == "ready"


def test_a_missing_ffmpeg_fails_the_start(hutch):
    hutch.start("web", "-e", "PATH=/home/agent/bin").exec(
        "/bin/sh", "-c", "/bin/cp -rs /usr/bin/ ~/bin && /bin/rm ~/bin/ffmpeg"
    )
    error = hutch.error("browser", "start", "--session-id", "web", "--record-video")
    assert "ffmpeg" in error["message"] and "apt-get install ffmpeg" in error["hint"]
    assert not list((hutch.home / "artifacts/web").glob("*.mp4"))
