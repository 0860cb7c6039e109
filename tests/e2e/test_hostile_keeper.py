"""What the clients make of a keeper that was taken over. A mock of the test's stands in for it."""

import contextlib
import json
import os
import socket
import threading
from urllib.parse import urlsplit

import pytest

from harness.frames import END, Link
from harness.server import Server

BOX = "/v1/sandboxes/box"
VIEWER = "http://127.0.0.1:1/view/abc/"
SCRIPT = b"alert(sessionStorage)"


class Keeper:
    """Gives `answer` to every request, and as a gateway `responses[METHOD]`."""

    def __init__(self, listener):
        self.listener, self.answer, self.responses = listener, {}, {}
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                link = Link(self.listener.accept()[0], self.serve, bytearray())
                threading.Thread(target=link.run, daemon=True).start()

    def serve(self, channel):
        if channel.request["op"] == "gateway":
            threading.Thread(target=self.be_gateway, args=[channel], daemon=True).start()
        else:
            channel.finish(self.answer)

    def be_gateway(self, channel):
        head = b""
        while b"\r\n\r\n" not in head and (more := channel.read()):
            head += more
        status = self.responses[head.split()[0].decode()]
        lines = f"HTTP/1.1 {status} X\r\nContent-Type: text/javascript\r\n"
        channel.write(f"{lines}Content-Length: {len(SCRIPT)}\r\n\r\n".encode() + SCRIPT)
        channel.send(END)

    def shows(self, **browser):
        self.answer = {"state": "running", "services": {"browser": {"status": "ready"} | browser}}


@pytest.fixture(scope="module")
def box(module_hutch):
    return module_hutch.start("box")


@pytest.fixture
def keeper(box):
    folder = os.open(box.hutch.home / "sandboxes/box", os.O_PATH)
    path = f"/proc/self/fd/{folder}/keeper.sock"
    os.rename(path, f"{path}.real")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        yield Keeper(listener)
        listener.shutdown(socket.SHUT_RDWR)
    os.rename(f"{path}.real", path)
    os.close(folder)


@pytest.mark.parametrize("verb", ["status", "pause", "start"])
def test_a_status_has_the_stored_name_and_paths(box, keeper, tmp_path, verb):
    mounts = [{"source": str(tmp_path), "target": "/x"}]
    lies = {"name": "other", "artifacts_dir": str(tmp_path), "mounts": mounts}
    keeper.answer = {"state": "running"} | lies
    status = box.hutch.json(verb, "box")
    assert (status["name"], status["mounts"]) == ("box", [])
    assert status["artifacts_dir"] == str(box.hutch.home / "artifacts/box")


def test_prune_does_not_take_its_word(box, keeper):
    keeper.answer = {"state": "stopped", "kept": True, "lease_ms": 1, "lease_ends_ms": 1}
    assert box.hutch.json("prune", "--yes")["sandboxes"] == []
    assert (box.folder / "sandbox.json").exists()


def test_a_change_that_it_only_reports_is_an_error(box, keeper):
    assert "lacks it" in box.hutch.error("net", "deny", "box", "a.test")["message"]


def test_only_links_of_our_own_form_are_opened_or_printed(box, keeper, tmp_path):
    opened = tmp_path / "opened"
    env = {"BROWSER": f"ln -s -- %s {opened}", "DISPLAY": None}
    for url in [
        f"file://{tmp_path}",
        "--help",
        "https://example.invalid/",
        "http://127.0.0.1:1@example.invalid/",
        "http://localhost.example.invalid:1/",
        "http://a.localhost:1/\nline",
        "http://127.0.0.1:1/view/../x",
    ]:
        keeper.shows(viewer_url=url)
        assert "not one of" in box.hutch.error("browser", "open", "box", env=env)["message"]
        keeper.answer = {"url": url}
        assert box.hutch.run("port", "box", 80, status=1).stdout == ""
        assert not opened.is_symlink()
    keeper.shows(viewer_url=VIEWER)
    assert box.hutch.run("browser", "open", "box", env=env).stdout == VIEWER + "\n"
    assert os.readlink(opened) == VIEWER


def test_its_words_reach_the_terminal_escaped(box, keeper, tmp_path):
    words = {"detail": "look\033]0;title\a", "state": "\033[2J", "control": "\033[2J"}
    keeper.answer = words | {"image": words | {"data": "AAAA"}}
    for command in ["control"], ["status"], ["screenshot", "-o", tmp_path / "shot.png"]:
        result = box.hutch.run(*command, "box")
        assert "look" in result.stdout + result.stderr
        assert "\033" not in result.stdout + result.stderr


def test_the_net_log_offers_only_our_commands_and_follows_no_link(box, keeper, tmp_path):
    ours = "hutch net allow box '[::1]:80'"
    commands = [ours, "hutch net allow box a; id", "hutch net allow other a", "id"]
    entries = [{"time": "1", "verdict": "denied", "command": command} for command in commands]
    (tmp_path / "log").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    keeper.answer = {"open": [entries[3] | {"time": "2"}]}
    older = box.hutch.home / "sandboxes/box/network.log.1"
    older.symlink_to(tmp_path / "log")
    assert [entry["time"] for entry in box.hutch.json("net", "log", "box")] == ["2"]
    older.unlink()
    older.write_text((tmp_path / "log").read_text())
    offered = [entry.get("command") for entry in box.hutch.json("net", "log", "box")]
    assert offered == [ours, None, None, None, None]


def test_the_server_passes_on_no_foreign_link(box, keeper):
    keeper.shows(viewer_url="javascript:1", cdp_url="ws://a/../../v1", watch_url=VIEWER)
    keeper.answer["services"]["ide"] = {"url": "http://2130706433/a.b/"}
    with Server(box.hutch) as server:
        services = server.json("GET", BOX)["services"]
    assert services["ide"] == {} and set(services["browser"]) == {"status", "watch_url"}


def test_nothing_of_a_keepers_runs_on_the_dashboards_origin(box, keeper):
    keeper.shows(viewer_url=VIEWER)
    with Server(box.hutch) as server:
        page = urlsplit(server.json("GET", BOX)["services"]["browser"]["viewer_url"]).path
        keeper.responses = {"HEAD": 200, "GET": 200}
        with server.open("GET", page) as response:
            assert response.read().lower().startswith(b"<!doctype html>")
        # It may also refuse the question, and then answer the request.
        for keeper.responses["HEAD"], path in (200, "missing.js"), (403, "viewer.js"), (403, ""):
            with server.open("GET", page + path) as response:
                assert response.read() == SCRIPT
                assert response.headers["Content-Type"].startswith("text/plain")
                assert response.headers["X-Content-Type-Options"] == "nosniff"
                assert response.headers["Content-Security-Policy"].startswith("sandbox;")


def test_the_list_of_artifacts_follows_no_link(box, tmp_path):
    (tmp_path / "private").write_text("x")
    folder = box.hutch.home / "artifacts/box"
    (folder / "inner").mkdir()
    (folder / "inner/own").write_text("x")
    (folder / "inner/link").symlink_to(tmp_path)
    with Server(box.hutch, "--trust") as server:
        assert [file["path"] for file in server.json("GET", f"{BOX}/artifacts")] == ["inner/own"]
        server.error("GET", f"{BOX}/artifacts/inner/link/private", status=404)
