"""Stopping a browser loses nothing silently; nor do a full disk, or folders that were deleted."""

import os
import shutil
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import wait_until
from harness.browser import Browser, Cdp
from harness.small_disk import small_disk

HALF = 100_000
GIB = 1 << 30


class Site(BaseHTTPRequestHandler):
    """/half.bin halts in the middle until `go_on`, /endless.bin has no end, and / is a page."""

    def do_GET(self):
        self.send_response_only(200)
        if not self.path.endswith(".bin"):
            self.end_headers()
            return
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Disposition", "attachment")
        self.end_headers()
        try:
            self.wfile.write(bytes(HALF))
            while self.path == "/endless.bin" and not self.server.go_on.wait(0.01):
                self.wfile.write(bytes(HALF))
            if self.path == "/half.bin":
                self.server.go_on.wait(60)
            self.wfile.write(bytes(HALF))
        except ConnectionError:
            pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.go_on = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.go_on.set()
        server.shutdown()


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path) as small:
        yield small


def start(hutch, site, *options):
    hutch.start("web", "--host-port", site.server_port)
    return Browser(hutch, "web", "--url", site.url, *options)


def download(browser, site, name, state):
    assert browser.call("browser_navigate", url=f"{site.url}/{name}")["download"]
    return await_download(browser, name, state)


def await_download(browser, name, state):
    def found():
        listed = browser.call("browser_downloads")["downloads"]
        return [each for each in listed if (each["name"], each["state"]) == (name, state)]

    return wait_until(found, f"{name} to be {state}")[0]


def kept(browser):
    return Path(browser.started["artifacts_dir"], "downloads")


@pytest.mark.parametrize(("engine", "verb"), [("full", ["browser", "stop"]), ("shell", ["stop"])])
def test_a_stop_lets_a_download_finish(hutch, site, engine, verb):
    browser = start(hutch, site, "--engine", engine)
    download(browser, site, "half.bin", "in_progress")
    stop = hutch.popen(*verb, "web")
    runtime = browser.folder / "runtime.json"
    wait_until(lambda: '"stopped"' in runtime.read_text(), "the stop to begin")
    site.go_on.set()
    assert b"half.bin" not in b"".join(stop.communicate(timeout=60))
    assert stop.returncode == 0
    assert (kept(browser) / "half.bin").read_bytes() == bytes(2 * HALF)


@pytest.mark.parametrize(
    ("engine", "verb"), [("full", ["browser", "stop"]), ("shell", ["stop", "--timeout", "1s"])]
)
def test_a_stop_names_the_download_that_it_had_to_end(hutch, site, engine, verb):
    browser = start(hutch, site, "--engine", engine)
    download(browser, site, "half.bin", "in_progress")
    (ended,) = hutch.json(*verb, "web")["ended"]
    assert ended.startswith('the download "half.bin"')
    assert not list(kept(browser).glob("*"))


@pytest.mark.parametrize("verb", [["browser", "stop"], ["stop"]])
def test_a_login_that_a_full_disk_lost_fails_the_stop(disk, site, verb):
    browser = start(disk.hutch, site, "--profile-id", "work")
    disk.fill()
    browser.call("browser_evaluate", expression="document.cookie = 'login=new; max-age=999'")
    assert 'not saved in profile "work"' in disk.hutch.error(*verb, "web")["message"]
    disk.empty()
    assert [each["in_use_by"] for each in disk.hutch.json("profile", "ls")] == [None]


def test_a_stuck_chromium_is_ended_and_its_profile_reported(hutch, site):
    start(hutch, site, "--profile-id", "work", "--engine", "shell")
    for process in hutch.processes("chromium-headle"):
        os.kill(process.pid, signal.SIGSTOP)
    error = hutch.error("stop", "web", "--timeout", "1s")
    assert 'not saved in profile "work"' in error["message"]


def test_a_full_disk_ends_a_video_and_downloads_aloud_but_not_control(disk, site):
    browser = start(disk.hutch, site, "--record-video")
    assert "too full" in download(browser, site, "endless.bin", "canceled")["detail"]
    disk.fill()
    browser.call("browser_navigate", url="data:text/html,<marquee><h1>moving</h1></marquee>")
    assert "No space" in wait_until(lambda: browser.service().get("video_error"), "the error")

    for who in "human", "agent":
        assert disk.hutch.json("control", "web", who)["control"] == who
        browser.kill_keeper()
        with Cdp(browser.cdp_url) as cdp:
            assert (cdp.status == 101) == (who == "agent")


def test_a_video_that_could_not_be_written_fails_the_stop(disk, site):
    browser = start(disk.hutch, site, "--record-video")
    disk.fill()
    browser.call("browser_navigate", url="data:text/html,<marquee><h1>moving</h1></marquee>")
    wait_until(lambda: browser.service().get("video_error"), "the error")
    assert "the video is cut short" in disk.hutch.error("browser", "stop", "web")["message"]


def test_a_download_that_the_host_could_not_keep_fails_the_stop(hutch, site):
    browser = start(hutch, site)
    kept(browser).parent.mkdir(parents=True, exist_ok=True)
    kept(browser).write_text("in the way")
    assert "not copied" in download(browser, site, "a.bin", "completed")["detail"]
    assert '"a.bin" was not copied' in hutch.error("browser", "stop", "web")["message"]
    assert browser.sh("wc -c <~/Downloads/a.bin") == f"{2 * HALF}\n"


def test_the_downloads_on_the_host_have_a_total_cap(hutch, site):
    browser = start(hutch, site)
    kept(browser).mkdir(parents=True)
    with (kept(browser) / "earlier").open("w") as sparse:
        sparse.truncate(16 * GIB - 2 * HALF)
    assert "16 GiB" in download(browser, site, "endless.bin", "canceled")["detail"]
    wait_until(lambda: not browser.sh("ls -A ~/Downloads/.partial"), "the part to be deleted")
    assert os.listdir(kept(browser)) == ["earlier"]


@pytest.mark.parametrize("engine", ["shell", "full"])
def test_downloads_go_on_after_their_folders_were_deleted(hutch, site, engine):
    browser = start(hutch, site, "--engine", engine)
    download(browser, site, "first.bin", "completed")
    for name, folder in ("own.bin", kept(browser).parent), ("all.bin", hutch.home / "artifacts"):
        shutil.rmtree(folder)
        browser.sh("rm -rf ~/Downloads ~/.cache ~/.config /tmp/.hutch/run/browser || true")
        assert "detail" not in download(browser, site, name, "completed")
        assert [(each.name, each.stat().st_size) for each in kept(browser).iterdir()] == [
            (name, 2 * HALF)
        ]
    hutch.run("browser", "stop", "web")
    assert Path(Browser(hutch, "web", "--record-video").service()["video"]).stat().st_size > 0


def test_a_deleted_video_is_reported(hutch, site):
    browser = start(hutch, site, "--record-video")
    shutil.rmtree(browser.started["artifacts_dir"])
    assert "was deleted" in wait_until(lambda: browser.service().get("video_error"), "the error")
    assert "was deleted" in hutch.json("browser", "stop", "web")["ended"][0]
