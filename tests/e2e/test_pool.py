"""`hutch serve --pool`, and /metrics."""

import os
import signal

import pytest

from harness import wait_until
from harness.server import Server


def metric(server, name, kind="browser"):
    with server.open("GET", "/metrics") as response:
        lines = response.read().decode().splitlines()
    values = dict(line.split() for line in lines if not line.startswith("#"))
    return int(values[f'hutch_pool_{name}{{kind="{kind}"}}'])


def spares(hutch):
    return [status["name"] for status in hutch.json("ls") if status.get("spare")]


def ready_spare(hutch, server, kind="browser"):
    wait_until(lambda: metric(server, "ready", kind) == 1, "the pool to fill")
    (name,) = spares(hutch)
    return name


def test_each_spare_is_handed_out_once_and_the_rest_die_with_the_server(hutch):
    with Server(hutch, "--pool", "browser=1") as server:
        first = ready_spare(hutch, server)
        path = f"/v1/sandboxes/{first}"
        assert server.json("GET", path)["services"] == {}
        server.error("POST", f"{path}/tools/shell_exec", {"command": "true"}, status=403)
        server.error("GET", "/metrics", status=401, headers={"Authorization": None})

        assert server.json("POST", "/v1/browsers", {"net": "none"})["name"] != first
        options = {"live": False, "size": "1280x800", "labels": {"job": "7"}}
        status = server.json("POST", "/v1/browsers", options)
        assert (status["name"], status["labels"]) == (first, {"job": "7"})
        assert "lease_ms" not in status
        server.json("POST", f"{path}/tools/file_write", {"path": "note", "content": "kept"})

        second = ready_spare(hutch, server)
        status = server.json("POST", "/v1/browsers", {"lease_ms": 600000})
        assert (status["name"], status["lease_ms"]) == (second, 600000)
        assert metric(server, "hits_total") == 2

        ready_spare(hutch, server)
        server.kill()
        wait_until(lambda: spares(hutch) == [], "the spare to go", timeout=20)
        server.options = ()
        server.start()
        assert hutch.json("stop", second)["lease_ms"] == 600000
        assert hutch.json("stop", first)["state"] == "stopped"
        hutch.json("start", first)
        assert server.json("POST", f"{path}/tools/file_read", {"path": "note"})["content"] == "kept"


def test_an_unwell_spare_is_not_handed_out(hutch):
    with Server(hutch, "--pool", "browser=1") as server:
        crashed = ready_spare(hutch, server)
        os.kill(hutch.json("status", crashed)["keeper_pid"], signal.SIGKILL)
        wait_until(lambda: crashed not in spares(hutch), "the spare to go", timeout=20)

        unwell = ready_spare(hutch, server)
        hutch.json("pause", unwell)
        status = server.json("POST", "/v1/browsers")
        assert status["name"] != unwell
        assert status["services"]["browser"]["status"] == "ready"
        assert metric(server, "hits_total") == 0
    wait_until(lambda: spares(hutch) == [], "the spares to go", timeout=20)


def test_a_desktop_is_pooled(hutch):
    with Server(hutch, "--pool", "desktop=1", "--max-sandboxes", "1") as server:
        name = ready_spare(hutch, server, "desktop")
        assert server.json("POST", "/v1/desktops")["name"] == name
        wait_until(lambda: metric(server, "failures_total", "desktop") >= 2, "refills to fail")
        assert spares(hutch) == []


@pytest.mark.parametrize("pool", ["browser", "ide=1", "browser=-1"])
def test_a_bad_pool_is_refused(hutch, pool):
    process = hutch.popen("serve", "--listen", "127.0.0.1:0", "--pool", pool)
    assert f"--pool {pool}: ".encode() in process.communicate(timeout=40)[1]
    assert process.returncode != 0
