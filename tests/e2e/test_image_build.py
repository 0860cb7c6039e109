"""`hutch image build`, from a mirror on loopback. A whole build is slow, so there is only one."""

import signal
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.images import with_one_id

MIRROR = Path("/tmp/mirror")
PASSWORD = "pw-7c41d9e2"
# It belongs to group utmp.
HELPER = "/usr/lib/*/utempter/utempter"


class Apt:
    """The machine's apt as `hutch` sees it: a mirror, and a third party's source that is gone."""

    def __init__(self, hutch, folder, http_server):
        self.server = http_server()
        for file in MIRROR.iterdir():
            self.server.routes[f"/good/./{file.name}"] = lambda _, file=file: file.read_bytes()
        url = self.server.url.replace("//", f"//me:{PASSWORD}@")
        self.sources = folder / "sources.list"
        self.sources.write_text(f"# vendor\n\ndeb {self.server.url}/gone stable main\n")
        (folder / "parts").mkdir()
        self.stanza = folder / "parts/mirror.sources"
        self.stanza.write_text(
            f"\ufeff# ours\n\nTypes: deb\nURIs: {url}/good\nSuites: ./\nTrusted: yes\n",
            newline="\r\n",
        )
        (folder / "apt.conf").write_text(
            f'Dir::Etc "{folder}"; Dir::Etc::SourceParts "parts";\n'
            f'Acquire::http::User-Agent "{PASSWORD}";\n'
        )
        hutch.env["APT_CONFIG"] = str(folder / "apt.conf")


@pytest.fixture
def apt(hutch, tmp_path, http_server):
    return Apt(hutch, tmp_path, http_server)


def assert_nothing_stored(hutch):
    assert hutch.json("image", "ls") == []
    assert not list(hutch.home.glob("images/tmp/*")) + list(hutch.home.glob("images/blobs/*"))


@pytest.mark.subordinate
@pytest.mark.timeout(900)
def test_a_built_image_installs_packages_in_one_sandbox_alone(hutch, apt, tmp_path):
    built = hutch.run("image", "build", "base", "--json", timeout=800)
    assert built.json()["name"] == "base"
    assert f"Leaving out {apt.server.url}/gone" in built.stderr
    assert {request.headers["User-Agent"] for request in apt.server.requests} == {PASSWORD}

    box = hutch.start("box", "--template", "base", "--host-port", apt.server.port)
    assert not list((box.folder / "local/upper").iterdir())
    assert box.sh("id -un; git init -q . && stat -c %U .git ~").split() == ["agent"] * 3
    box.sh(f"! sudo grep -rF {PASSWORD} /etc /var/log /var/lib/dpkg")
    box.sh("echo 'export KEPT=yes' | sudo tee /etc/sandbox-persistent.sh")
    for flag in ("-lc", "-ic"):
        assert box.exec("bash", flag, "echo $KEPT").stdout == "yes\n"

    box.sh("sudo apt-get install --yes libutempter0")
    assert box.sh(f"stat -c '%U %G %a' {HELPER}") == "root utmp 2755\n"
    hutch.run("run", "--template", "base", "--", "sh", "-c", f"! test -e {HELPER}")

    hutch.run("image", "export", "base", tmp_path / "base.tar")
    hutch.run("image", "import", tmp_path / "base.tar", "one", preexec_fn=with_one_id, timeout=300)
    one = hutch.start("one", "--template", "one", "--host-port", apt.server.port)
    one.exec("apt-get", "install", "--yes", "libutempter0", flags=["--user", "root"])
    assert "install ok installed" in one.sh(f"test -x {HELPER} && dpkg --status libutempter0")


@pytest.mark.parametrize("caller", ["user", "one id", pytest.param("root", marks=pytest.mark.root)])
def test_an_unknown_package_is_named_before_any_download(hutch, apt, caller):
    limit = with_one_id if caller == "one id" else None
    error = hutch.error("image", "build", "base", "--package", "no-such-thing", preexec_fn=limit)
    assert "Unable to locate package no-such-thing" in error["message"]
    assert "apt-cache policy" in error["hint"]
    assert not [request for request in apt.server.requests if request.path.endswith(".deb")]
    assert_nothing_stored(hutch)


def test_a_machine_without_a_working_source_is_told_so(hutch, apt):
    apt.stanza.unlink()
    error = hutch.error("image", "build", "base")
    assert "none of this machine's apt sources" in error["message"]
    assert "apt-get update" in error["hint"]


@pytest.mark.parametrize("name", ["-oDebug::x=1", "a b", "a,b", "./a.deb", "?essential", ""])
def test_a_package_is_only_ever_a_name(hutch, apt, name):
    error = hutch.error("image", "build", "base", f"--package={name}", status=2)
    assert error["code"] == "invalid_argument"
    assert not apt.server.requests


def test_a_killed_build_leaves_no_process_and_no_file(hutch, apt):
    asked, killed = threading.Event(), threading.Event()
    apt.server.routes["/good/./Packages"] = lambda _: (asked.set(), killed.wait(60), "")[-1]
    build = hutch.popen("image", "build", "base")
    assert asked.wait(60)
    build.send_signal(signal.SIGKILL)
    build.wait()
    wait_until(lambda: not hutch.processes(), "the end of mmdebstrap and apt")
    killed.set()
    assert_nothing_stored(hutch)
