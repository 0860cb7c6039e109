"""Fixtures for the end-to-end tests, which tests/run starts. See docs/development.md."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("harness")

from harness import Hutch, MockServer, processes, read_until  # noqa: E402
from harness.browser import Browser  # noqa: E402
from harness.node import CLIENTS  # noqa: E402
from harness.repos import make_checkout  # noqa: E402
from harness.server import Server  # noqa: E402


def pytest_configure():
    if "HUTCH_TEST_HOST_ADDRESS" not in os.environ:
        raise pytest.UsageError("these tests need a private network: start them with tests/run")
    processes.adopt_orphans()
    # A shell's background job ignores these, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    """When root calls tests/run, it runs the tests marked `root`, and an ordinary user the rest."""
    if "tester:" in Path("/etc/subuid").read_text():
        is_root = os.geteuid() == 0
        items[:] = [item for item in items if bool(item.get_closest_marker("root")) == is_root]
        return
    for item in items:
        if item.get_closest_marker("root") or item.get_closest_marker("subordinate"):
            item.add_marker(pytest.mark.skip(reason="it runs when root calls tests/run"))


@pytest.fixture
def hutch(tmp_path_factory):
    """Runs `hutch` with a HUTCH_HOME of its own, and checks afterwards that nothing is left."""
    with Hutch(tmp_path_factory.mktemp("hutch")) as runner:
        yield runner


@pytest.fixture(scope="module")
def module_hutch(tmp_path_factory):
    """As `hutch`, for module-scoped fixtures that share something slow to start."""
    with Hutch(tmp_path_factory.mktemp("hutch")) as runner:
        yield runner


@pytest.fixture
def sandbox(hutch):
    """A running sandbox with the default options."""
    return hutch.start("box")


@pytest.fixture
def pinned(hutch):
    """A sandbox in which site.test is the host's loopback."""
    return hutch.start("box", "--add-host", "Site.Test:127.0.0.1")


@pytest.fixture(scope="module", params=["shell", "full"])
def engine_browser(request, module_hutch, site):
    """A headless 800x600 browser of each engine in turn, which reaches the module's `site`."""
    options = ["--engine", request.param, "--size", "800x600", "--host-port", site.port]
    browser = Browser(module_hutch, request.param, *options)
    yield browser
    module_hutch.run("rm", browser.name)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as server:
        server.settimeout(15)
        yield server


@pytest.fixture
def http_server():
    """Starts MockServers, with that class's arguments, that last until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(MockServer(*args, **options))


@pytest.fixture(scope="session")
def host_address():
    """An IPv4 address that looks public and is the host's own."""
    return os.environ["HUTCH_TEST_HOST_ADDRESS"]


@pytest.fixture
def internet(hutch, tmp_path):
    """Starts sandboxes on the host of clients/internet.py, and lists its DNS queries."""
    log = tmp_path / "queries"
    unshare = ["unshare", "--map-current-user", "--keep-caps", "--net"]
    command = [*unshare, sys.executable, "-B", CLIENTS / "internet.py", log]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:

        def enter():
            for kind in ("user", "net"):
                namespace = os.open(f"/proc/{process.pid}/ns/{kind}", os.O_RDONLY)
                assert ctypes.CDLL(None).setns(namespace, 0) == 0

        try:
            read_until(process.stdout, b"ready\n")
            yield SimpleNamespace(
                start=lambda *args, **options: hutch.start(
                    "box", *args, preexec_fn=enter, **options
                ),
                queries=lambda: set(log.read_text().split()),
            )
        finally:
            process.kill()


@pytest.fixture
def checkout(hutch, tmp_path):
    """A git checkout of github.com/Acme/Widgets, for `hutch repo`."""
    return make_checkout(hutch, tmp_path)


@pytest.fixture
def server(hutch):
    """`hutch serve` with the default options."""
    with Server(hutch) as running:
        yield running


@pytest.fixture(scope="module")
def served(module_hutch):
    """One such server for a module, with a sandbox called box."""
    with Server(module_hutch) as running:
        running.json("POST", "/v1/sandboxes", {"name": "box"})
        yield running
