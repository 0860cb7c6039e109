"""What becomes of a server's sandboxes when they stop, and when their leases end."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import Sandbox, wait_until
from harness.server import Server

BOX = "/v1/sandboxes/box"


def start_with_work(server, name="box", **options):
    status = server.json("POST", "/v1/sandboxes", {"name": name, "lease_ms": 600_000} | options)
    server.json("PUT", f"/v1/sandboxes/{name}/files?path=f", b"work")
    return status


def keep(hutch, server, name):
    start_with_work(server, name, keep_work=True)
    server.json("POST", f"/v1/sandboxes/{name}/renew", {"lease_ms": 1})
    wait_until(lambda: hutch.json("status", name).get("kept"), "the lease to end")


@pytest.mark.parametrize("way", ["rest", "signal"])
def test_a_stopped_sandbox_has_its_files_until_its_lease_ends(hutch, server, way):
    status = start_with_work(server)
    if way == "rest":
        assert server.json("POST", f"{BOX}/stop", {"timeout_ms": 5000})["ended"] == []
    else:
        os.kill(status["keeper_pid"], signal.SIGTERM)
    wait_until(lambda: server.json("GET", BOX)["state"] == "stopped")
    renewed = server.json("POST", f"{BOX}/renew", {"lease_ms": 900_000})
    assert server.json("GET", BOX)["lease_ends_ms"] == renewed["lease_ends_ms"]
    server.json("POST", "/v1/sandboxes", {"name": "box"})
    assert Sandbox(hutch, "box").sh("cat f") == "work"

    server.json("POST", f"{BOX}/stop")
    ends = server.json("POST", f"{BOX}/renew", {"lease_ms": 1})["lease_ends_ms"]
    server.kill()
    wait_until(lambda: time.time() * 1000 > ends)
    server.start()
    wait_until(lambda: not (hutch.home / "sandboxes/box").exists(), "the server to clear it")


def test_kept_sandboxes_take_no_room_until_they_are_started(hutch):
    with Server(hutch, "--max-sandboxes", 1) as server:
        keep(hutch, server, "old")
        server.json("POST", "/v1/sandboxes", {"name": "box"})
        error = server.error("POST", "/v1/sandboxes", {"name": "old"}, status=503)
        assert "remove" not in error["hint"]
        server.json("DELETE", BOX)
        server.json("POST", "/v1/sandboxes", {"name": "old"})
        assert Sandbox(hutch, "old").sh("cat f") == "work"


def test_a_trusted_caller_prunes_and_replaces_only_when_it_says_so(hutch):
    with Server(hutch, "--trust") as server:
        keep(hutch, server, "old")
        listed = server.json("POST", "/v1/prune")
        assert [it["name"] for it in listed["sandboxes"]] == ["old"] and not listed["deleted"]
        server.json("POST", "/v1/sandboxes/old/snapshot", {"template": "t"})
        assert server.json("POST", "/v1/prune", {"yes": True})["deleted"]
        assert hutch.json("ls") == []

        server.json("POST", "/v1/sandboxes", {"name": "box"})
        server.error("POST", f"{BOX}/snapshot", {"template": "t"}, status=409)
        assert hutch.run("run", "--template", "t", "--", "ls").stdout == "f\n"
        server.json("POST", f"{BOX}/snapshot", {"template": "t", "force": True})
        assert hutch.run("run", "--template", "t", "--", "ls").stdout == ""


def test_a_stopped_sandbox_starts_with_the_template_that_its_caller_chose(hutch, sandbox):
    hutch.run("snapshot", "box", "t")
    with Server(hutch, "--template", "t") as server:
        start_with_work(server, "other", template="host")
        server.json("POST", "/v1/sandboxes/other/stop")
        assert server.json("POST", "/v1/sandboxes", {"name": "other"})["template"] == "host"


def test_artifacts_are_those_of_the_last_sandbox_with_the_name(hutch):
    with Server(hutch, "--trust") as server:
        for file in "first", "second":
            status = server.json("POST", "/v1/sandboxes", {"name": "box"})
            Path(status["artifacts_dir"], file).touch()
            assert [it["path"] for it in server.json("GET", f"{BOX}/artifacts")] == [file]
            server.json("DELETE", BOX)
            assert [it["path"] for it in server.json("GET", f"{BOX}/artifacts")] == [file]


def test_stopping_a_browser_keeps_its_sandbox_only_for_work(hutch):
    with Server(hutch, "--pool", "browser=1") as server:
        wait_until(lambda: b'pool_ready{kind="browser"} 1' in server.open("GET", "/metrics").read())
        options = {"lease_ms": 600_000, "keep_work": True, "must_be_new": True}
        pooled = server.json("POST", "/v1/browsers", options)
        assert b'pool_hits_total{kind="browser"} 1' in server.open("GET", "/metrics").read()
        path = f"/v1/sandboxes/{pooled['name']}"
        server.json("PUT", f"{path}/files?path=f", b"work")
        assert server.json("DELETE", f"{path}/browser")["left"]
        assert server.open("GET", f"{path}/files?path=f").read() == b"work"
        server.json("POST", "/v1/browsers", {"name": "box"})
        assert server.json("DELETE", f"{BOX}/browser")["state"] == "gone"
