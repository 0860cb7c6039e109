"""E2B's files: through the unmodified SDK, and by hand for what that SDK never sends."""

import gzip

import pytest

from harness.node import run_node
from harness.server import Server
from harness.waiting import wait_until

SERVICE = "/filesystem.Filesystem"


@pytest.fixture(scope="module")
def served(module_hutch):
    with Server(module_hutch) as server:
        yield server


@pytest.fixture(scope="module")
def inside(served):
    """The headers of a call into a new sandbox."""
    made = served.json("POST", "/sandboxes", {}, 201)
    return {
        "E2b-Sandbox-Id": made["sandboxID"],
        "X-Access-Token": made["envdAccessToken"],
        "Content-Type": "application/json",
    }


@pytest.mark.parametrize("scenario", ["bytes", "folders", "watching"])
def test_scenario(served, scenario):
    variables = {
        "E2B_API_URL": served.url,
        "E2B_SANDBOX_URL": served.url,
        "E2B_API_KEY": served.key,
    }
    run_node("e2b_files.js", scenario, env=served.hutch.env | variables)


def test_a_damaged_upload_leaves_the_old_file(served, inside):
    served.json("POST", "/files?path=kept", b"old", headers=inside)
    form = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nnew, and with no end'
    for body, headers in [
        (form, {"Content-Type": "multipart/form-data; boundary=b"}),
        (gzip.compress(b"new")[:-1], {"Content-Encoding": "gzip"}),
        (b"not compressed", {"Content-Encoding": "gzip"}),
    ]:
        assert (
            "damaged"
            in served.json("POST", "/files?path=kept", body, 400, headers=inside | headers)[
                "message"
            ]
        )
    with served.open("GET", "/files?path=kept", headers=inside) as response:
        assert response.read() == b"old"


def test_a_polling_watcher_outlasts_the_server(served, inside):
    def call(method, message, status=200):
        return served.json("POST", f"{SERVICE}/{method}", message, status, headers=inside)

    call("CreateWatcher", {"path": "polled"}, 404)
    call("MakeDir", {"path": "polled"})
    watcher = call("CreateWatcher", {"path": "polled"})
    served.kill()
    served.start()
    call("MakeDir", {"path": "polled/new"})
    events = wait_until(lambda: call("GetWatcherEvents", watcher)["events"])
    assert events == [{"name": "new", "type": "EVENT_TYPE_CREATE"}]
    assert call("GetWatcherEvents", watcher)["events"] == []
    call("RemoveWatcher", watcher)
    call("GetWatcherEvents", watcher, 404)
