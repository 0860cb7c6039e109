"""A state folder as commit 3e72430 wrote it still opens whole. tests/released/fill.py made it.

Users have such folders, so when one of these tests fails, change Hutch and not the archive.
"""

import json
import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness import Sandbox
from harness.authority import Authority
from harness.browser import Browser
from harness.images import BUSYBOX
from harness.repos import Checkout

ARCHIVE = Path(__file__).parents[1] / "released/3e72430.tar.xz"
MADE_IN = "/tmp/released"
REPOSITORY = "ai-acme-widgets-f60ecdb16e"
SANDBOXES = [REPOSITORY, "browsing", "imaged", "leased", "plain", "running"]
IMAGES = ["changed", "home", "team/tiny:1"]


@pytest.fixture(autouse=True)
def top(hutch):
    """Unpacks it around the runner's state folder, with the paths in it made to fit."""
    top = hutch.home.parent
    tar = ["tar", "-xpf", ARCHIVE, "-C", top, "--xattrs", "--xattrs-include=user.*"]
    subprocess.run(tar, check=True)
    for pattern in ["state/sandboxes/*/*.json", "state/repos/*.json", "widgets/.git/config"]:
        for file in top.glob(pattern):
            file.write_text(file.read_text().replace(MADE_IN, str(top)))
    for path in json.loads((top / "sockets.json").read_text()):
        os.mknod(top / path, stat.S_IFSOCK | 0o700)
    shutil.copy(BUSYBOX, top / "tools")
    hutch.env["HOME"] = str(top / "home")

    # The machine went down with an hour of this lease left.
    runtime = hutch.home / "sandboxes/leased/runtime.json"
    ends = {"lease_ends_ms": int(time.time() + 3600) * 1000}
    runtime.write_text(json.dumps(json.loads(runtime.read_text()) | ends))
    return top


def check_files(box, of):
    shown = box.sh("cat link ~/note; stat -c %a script")
    assert shown == f"work of {of}\nhome of {of}\n751\n"


def test_everything_is_listed_and_listing_deletes_nothing(hutch):
    def files():
        return {path for path in hutch.home.rglob("*") if path.is_file()}

    before = files()
    assert {each["name"]: each["state"] for each in hutch.json("ls")} == dict.fromkeys(
        SANDBOXES, "stopped"
    )
    assert [image["name"] for image in hutch.json("image", "ls")] == IMAGES
    assert [each["id"] for each in hutch.json("profile", "ls")] == ["work"]
    assert before <= files()


@pytest.mark.parametrize("name", ["browsing", "imaged", "leased", "plain", "running"])
def test_a_sandbox_has_its_files_and_so_has_its_fork(hutch, name):
    check_files(hutch.start(name), of=name)
    hutch.run("fork", name, "copy")
    check_files(Sandbox(hutch, "copy"), of=name)


def test_a_lease_goes_on_and_a_stop_keeps_its_files(hutch):
    assert hutch.start("leased").status()["lease_ms"] == 24 * 3600 * 1000
    hutch.run("stop", "leased")
    check_files(hutch.start("leased"), of="leased")


def test_mounts_variables_and_the_kit(hutch, top):
    box = hutch.start("plain")
    shown = box.sh(
        'cat /mnt/shown/file /mnt/shared/file ~/from-kit kit.log; echo "$COLOUR $FROM_KIT"'
    )
    assert shown == "shown\nshared\na kit's file\ninstalled\nstarted\nstarted\nred yes\n"
    box.sh("echo written >/mnt/shared/new && ! touch /mnt/shown/new")
    assert (top / "shared/new").read_text() == "written\n"


def test_network_rules_and_the_log(hutch, http_server):
    assert "unnamed.test" in hutch.run("net", "log", "plain").stdout
    box, site = hutch.start("plain"), http_server({"/": "hello"})
    for name in ["api", "other", "denied", "unnamed"]:
        box.exec("curl", "-s", f"http://{name}.test:{site.port}/", status=None)
    reached = [request.headers["Host"].split(":")[0] for request in site.requests]
    assert reached == ["api.test", "other.test"]


def test_secrets_and_a_placeholder_that_was_saved_in_a_file(hutch, http_server, tmp_path):
    ca = Authority(tmp_path)
    api = http_server({"/": "hello"}, tls=ca.tls)
    box = hutch.start("plain", env={"SSL_CERT_FILE": ca.file})
    for host, token in [("api", "$(cat placeholder)"), ("other", "$OWN")]:
        box.sh(f'curl -fsS -H "Authorization: Bearer {token}" https://{host}.test:{api.port}/')
    sent = [request.headers["Authorization"] for request in api.requests]
    assert sent == ["Bearer fake-shared", "Bearer fake-own"]


def test_an_image_its_sandbox_and_snapshots(hutch, top):
    def served(box):
        return box.sh("find /srv -type f | sort | xargs grep -H .").splitlines()

    tools = f"--mount={top}/tools:/tools"
    original = [f"/srv/{name}:of the image" for name in ["gone", "kept", "remade/old"]]
    changed = ["/srv/kept:of the image", "/srv/remade/new:new"]
    assert served(hutch.start("a", "--template=team/tiny:1", tools)) == original
    assert served(hutch.start("imaged")) == changed
    box = hutch.start("b", "--template=changed", tools)
    assert served(box) == changed
    check_files(box, of="imaged")
    check_files(hutch.start("c", "--template=home"), of="source")


def test_a_profile_keeps_its_login(hutch, http_server):
    site = http_server({"/": "hello"})
    options = ["--engine=shell", "--host-port", site.port, "--url", site.url]
    Browser(hutch, "new", "--profile-id=work", *options)
    assert site.requests[0].headers["Cookie"] == "login=fake"


def test_a_browsers_sandbox_keeps_its_work_and_artifacts_stay(hutch):
    browser = Browser(hutch, "browsing", "--engine=shell")
    saved = Path(browser.status()["artifacts_dir"], "downloads/a.txt")
    hutch.run("browser", "stop", "browsing")
    check_files(hutch.start("browsing"), of="browsing")
    assert saved.read_text() == "saved\n"
    assert (hutch.home / "artifacts/gone/downloads/a.txt").read_text() == "saved\n"


def test_a_repository_keeps_its_unfetched_work(hutch, top):
    checkout = Checkout(hutch, top / "widgets")
    checkout.error("remove")
    checkout.git("fetch", "--quiet", f"sandbox-{REPOSITORY}")
    assert checkout.git("show", f"sandbox-{REPOSITORY}/main:README") == "fixed"
    assert checkout.repo("run", "--", "-c", "cat untracked").stdout == "draft\n"
    checkout.commit({"later": "from the host\n"})
    fetched = checkout.repo("run", "--", "-c", "git fetch -q host && git show host/main:later")
    assert fetched.stdout == "from the host\n"
