"""The keeper, the CLI and the server, against a guest that lies, floods, stalls and disconnects.

The fixture `guest` checks after every test what must hold whatever the guest did.
"""

import pytest

from harness import Hutch
from harness.hostile import CANARY, SECRET, crashes
from harness.server import KEY
from harness.stand_in import (
    StandIn,
    install_with_stand_in,
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    return install_with_stand_in(Hutch(folder), folder / "prefix")


@pytest.fixture
def host(tmp_path):
    """A folder of the host's that no guest may read or change."""
    folder = tmp_path / "host"
    folder.mkdir()
    (folder / "canary").write_text(CANARY)
    return folder


def snapshot(folder):
    files = [(path, path.lstat()) for path in [folder, *folder.rglob("*")]]
    return {path: (info.st_mode, info.st_size, info.st_ctime_ns) for path, info in files}


@pytest.fixture
def guest(hutch, program, host):
    hutch.program = program
    before = snapshot(host)
    stand_in = StandIn(hutch)
    yield stand_in
    try:
        assert crashes(hutch) == []
        for folder in list(hutch.home.glob("sandboxes/*")):
            hutch.run("rm", folder.name, "--force")
        assert list(hutch.home.glob("sandboxes/*")) == []
    finally:
        stand_in.close()
    assert snapshot(host) == before
    for forbidden in CANARY, SECRET, KEY, "PRIVATE KEY":
        assert forbidden.encode() not in stand_in.heard
