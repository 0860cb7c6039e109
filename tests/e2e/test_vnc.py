"""display_url: who gets in, and that no client harms another."""

import contextlib
import os
import subprocess
import time
from urllib.parse import urlsplit

import pytest
from PIL import ImageGrab

from harness import MockServer, processes, read_until, rfb, wait_until
from harness.browser import Browser
from harness.rfb import Connection, Recorder, Rfb, tapped


@pytest.fixture(scope="module")
def live(module_hutch):
    with MockServer({"/": rfb.PAGE}) as site:
        yield Recorder(module_hutch, "live", site, "--live", "--size", "800x600")


@pytest.fixture(scope="module")
def url(live):
    return live.service()["display_url"]


@pytest.fixture
def keep():
    """Closes a connection at the end of the test."""
    with contextlib.ExitStack() as stack:
        yield lambda connection: stack.enter_context(contextlib.closing(connection))


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, bufsize=0, **options) as process:
        try:
            yield process
        finally:
            # Xvnc needs TERM to remove its lock, but the viewer's handler for it can deadlock.
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


def test_tigervnc_sees_the_screen_and_drives_only_with_control(live, url, tmp_path):
    server = "Xtigervnc -displayfd 1 -geometry 800x600 -rfbport -1 -nolisten tcp -extension GLX"
    with running(*server.split(), stdout=subprocess.PIPE) as own_screen:
        display = ":" + read_until(own_screen.stdout, b"\n").decode().strip()
        address = urlsplit(url)
        env = os.environ | {
            "DISPLAY": display,
            "HOME": str(tmp_path),
            "VNC_PASSWORD": address.password,
        }

        def shows(colour):
            return bytes(ImageGrab.grab(xdisplay=display).getpixel((400, 400))).hex() == colour

        def xdotool(*words):
            subprocess.run(["xdotool", *words], env=env, check=True, timeout=30)

        with running("xtigervncviewer", "-NoJPEG", f"127.0.0.1::{address.port}", env=env):
            wait_until(lambda: shows(rfb.COLOUR), "the page in the VNC client")
            live.evaluate("void (onkeyup = () => (document.body.style.background = '#00ff00'))")
            xdotool("mousemove", "300", "300", "click", "1", "key", "x")
            assert live.evaluate("log") == []
            live.control("human")
            xdotool("click", "1", "key", "y")
            wait_until(lambda: shows("00ff00"), "the page's answer in the VNC client")
    live.control("agent")
    live.evaluate("onkeyup = null; document.body.style.background = '#" + rfb.COLOUR + "'")
    assert live.input_so_far() == ["mousedown 0", "mouseup 0", *tapped("y")]


@pytest.mark.parametrize("version", [3, 7, 8])
def test_each_version_connects_and_throws_nobody_out(live, url, keep, version):
    clients = [keep(Rfb(link, version=version)) for link in (url, live.service()["watch_url"], url)]
    for client in clients:
        assert client.size == (800, 600)
        wait_until(lambda client=client: client.colour() == rfb.COLOUR, "the page")


def test_a_client_that_stops_reading_stalls_nobody_and_grows_nothing(live, url, keep):
    keeper = live.status()["keeper_pid"]
    slow = [keep(Rfb(url)), keep(Rfb(live.service()["watch_url"]))]
    good = keep(Rfb(url))

    def ask_for_screens(count):
        for _ in range(count):
            for client in slow:
                client.send(rfb.update_request(0, 0, 800, 600))
            assert good.colour() == rfb.COLOUR

    ask_for_screens(20)
    before = processes.peak_memory(keeper)
    ask_for_screens(60)  # 220 MiB, if all were sent
    assert processes.peak_memory(keeper) - before < 32 << 20


def test_aborted_and_idle_handshakes_lock_nobody_out(url, keep):
    for length in range(20):
        with contextlib.closing(Connection(url)) as aborted:
            aborted.send((b"RFB 003.008\n\x02" + bytes(7))[:length])
    idle = [keep(Connection(url)) for _ in range(140)]
    assert keep(Rfb(url)).colour() == rfb.COLOUR
    with pytest.raises(ConnectionError):
        idle[0].read(13)


def test_no_password_is_not_an_option(url, keep):
    client = keep(Connection(url))
    client.send(b"RFB 003.008\n\x01\x01")
    assert client.read(18)[12:] == b"\x01\x02\0\0\0\x01"
    assert b"not offered" in client.input.read()


def test_wrong_guesses_are_slowed_and_lock_nobody_out(url, keep):
    with pytest.raises(PermissionError, match="wrong password"):
        Rfb(url, password="12345678")
    began = time.monotonic()
    guesses = [keep(Connection(url)) for _ in range(40)]
    for guess in guesses:
        guess.send(b"RFB 003.003\n" + bytes(16))
    assert guesses[0].input.read()[32:] == b"\0\0\0\x01"
    assert time.monotonic() - began > 0.4
    assert keep(Rfb(url)).colour() == rfb.COLOUR


def test_the_url_survives_a_keeper_crash_but_not_a_stop(live, url, keep):
    live.kill_keeper()
    connected = keep(Rfb(url))
    live.control("human")
    live.hutch.run("stop", live.name)
    with pytest.raises(ConnectionError):
        connected.read(1)
    again = Browser(live.hutch, live.name, "--live")
    assert again.status()["control"] == "agent"
    assert urlsplit(again.service()["display_url"]).password != urlsplit(url).password
