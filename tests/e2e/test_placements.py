"""What must behave alike wherever a sandbox runs: one sandbox on each placement."""

import json
import random
import urllib.request
from pathlib import Path

import pytest

from harness import (
    Hutch,
    MockServer,
    Response,
    Terminal,
    on_kubernetes,
    on_local,
    on_podman,
    on_ssh,
    wait_until,
)
from harness.authority import Authority
from harness.browser import Cdp
from harness.computers import Computer
from harness.rfb import COLOUR, PAGE, Rfb

# Each is a context manager like on_local.placed.
PLACEMENTS = [
    pytest.param(on_local.placed, id="local"),
    pytest.param(on_ssh.placed, id="ssh"),
    pytest.param(on_podman.placed, id="podman", marks=pytest.mark.subordinate),
    pytest.param(on_kubernetes.placed, id="kubernetes", marks=pytest.mark.root),
]
SECRET = "s3cret-4f1c9a7e0b"
DATA = random.Random(9).randbytes(1 << 20)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """https://api.test, which only the proxy can find, with a CA that only the keeper trusts."""
    ca = Authority(tmp_path_factory.mktemp("ca"))
    attachment = {"Content-Disposition": "attachment; filename=data.bin"}
    with MockServer({"/": PAGE, "/file": Response(DATA, headers=attachment)}, tls=ca.tls) as server:
        server.url, server.ca = f"https://api.test:{server.port}", ca
        yield server


@pytest.fixture(scope="module", params=PLACEMENTS)
def box(request, site, tmp_path_factory):
    with (
        Hutch(tmp_path_factory.mktemp("hutch")) as hutch,
        request.param(hutch, tmp_path_factory.mktemp("place")) as options,
    ):
        hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", input=SECRET)
        options = [*options, "--secret=api", "--add-host=api.test:127.0.0.1"]
        hutch.start("box", *options, env={"SSL_CERT_FILE": site.ca.file}, timeout=120)
        try:
            yield Computer(hutch, "box")
        finally:
            hutch.run("rm", "box", "--force")


@pytest.fixture(scope="module")
def desktop(box, site):
    """The sandbox, with a desktop and a browser that shows the site."""
    box.hutch.run("desktop", "start", "--session-id", box.name, "--profile-id=work", timeout=120)
    box.hutch.run("browser", "start", "--session-id", box.name, "--url", site.url, timeout=120)
    return box


def test_a_command_has_its_input_outputs_and_status(box):
    script = 'cat; echo "$WORD" >&2; exit 7'
    result = box.exec("sh", "-c", script, flags=["--env", "WORD=a 'b'"], input=DATA, status=7)
    is_same = result.stdout_bytes == DATA
    assert is_same
    assert result.stderr == "a 'b'\n"


def test_a_terminal_carries_size_resize_and_interrupt(box):
    script = "trap 'stty size' WINCH; trap 'kill $!; exit 5' INT; sleep 300 & stty size; "
    command = ["exec", box.name, "-t", "--", "sh", "-c", script + "while :; do wait; done"]
    with Terminal(box.hutch, *command, rows=40, columns=120) as terminal:
        terminal.expect("40 120")
        terminal.resize(50, 132)
        terminal.expect("50 132")
        terminal.type("\x03")
        assert terminal.wait() == 5


def test_files_go_where_commands_find_them_and_come_back(box, tmp_path):
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree/deep/data").write_bytes(DATA)
    box.hutch.run("cp", tmp_path / "tree", box.path("tree"))
    box.sh("mv tree ~/moved && echo inside >note")
    box.hutch.run("cp", box.path("~/moved"), tmp_path / "back")
    box.hutch.run("cp", box.path("note"), tmp_path / "back")
    is_same = (tmp_path / "back/deep/data").read_bytes() == DATA
    assert is_same
    assert (tmp_path / "back/note").read_text() == "inside\n"


def test_the_proxy_puts_in_a_secret_that_commands_never_see(box, site):
    script = 'curl -fsS -o /dev/null -H "Authorization: Bearer $TOKEN" "$1" && env'
    assert SECRET not in box.sh(script, site.url + "/?curl")
    (request,) = [each for each in site.requests if each.path == "/?curl"]
    site.requests.remove(request)
    assert request.headers["Authorization"] == f"Bearer {SECRET}"


def test_the_viewer_shows_the_page(desktop):
    url = desktop.status()["services"]["desktop"]["viewer_url"]
    with urllib.request.urlopen(url, timeout=30) as page:
        assert b"viewer.js" in page.read()
    client = Rfb(url)
    try:
        wait_until(lambda: client.colour() == COLOUR, "the page to show in the viewer")
    finally:
        client.close()


def test_a_download_begun_over_cdp_comes_back(desktop, site):
    with Cdp(desktop.cdp_url()) as cdp:
        assert cdp.evaluate("location.origin") == site.url
        cdp.evaluate(f"location.href = {json.dumps(site.url + '/file')}")

    def over():
        listed = desktop.call("browser_downloads")["downloads"]
        return [each for each in listed if each["state"] != "in_progress"]

    (download,) = wait_until(over, "the download")
    kept = Path(desktop.status()["artifacts_dir"], "downloads/data.bin")
    is_same = kept.read_bytes() == desktop.exec("cat", download["path"]).stdout_bytes == DATA
    assert is_same


def test_commands_find_the_display_and_in_a_container_need_its_cookie(desktop):
    assert desktop.sh("xdotool getdisplaygeometry") == "1280 800\n"
    bare = desktop.exec("env", "-u", "XAUTHORITY", "xdotool", "getdisplaygeometry", status=None)
    is_adopted = desktop.status()["isolation"]["ids"] == "adopted"
    assert ("Authorization required" in bare.stderr) == is_adopted, bare


def test_services_own_nothing_that_commands_run_or_trust(desktop):
    assert (
        desktop.sh('find /tmp/.hutch -path /tmp/.hutch/run -prune -o ! -uid "$(id -u)" -print')
        == ""
    )
    desktop.sh('test -O "$BROWSER" && test -O "$SSL_CERT_FILE"')


def test_the_profile_is_listed_where_it_lives(desktop):
    on = desktop.status()["placement"]
    if on.startswith("k8s:"):
        refusal = desktop.hutch.error("profile", "ls", "--on", on, status=2)
        assert "belongs to its sandbox" in refusal["message"]
        return
    listed = desktop.hutch.json("profile", "ls", "--on", on)
    assert [(each["id"], each["in_use_by"]) for each in listed] == [("work", desktop.name)]
    assert desktop.name in desktop.hutch.error("profile", "rm", "work", "--on", on)["message"]


def test_the_desktop_passes_the_probe(desktop):
    report = desktop.hutch.json("probe", desktop.name, status=None, timeout=120)
    assert "checks" in report, report
    assert [check for check in report["checks"] if not check["passed"]] == []
    assert report["ok"]


def test_a_kit_is_refused_where_hutch_did_not_build_the_sandbox(hutch, tmp_path):
    (tmp_path / "spec.yaml").write_text('schemaVersion: "2"\nkind: mixin\nname: kit\n')
    refusal = hutch.error("start", "box", "--on", "exec:false", "--kit", tmp_path)
    assert "kits need the user agent" in refusal["message"]
    assert hutch.json("ls") == []


def test_hutchs_own_folder_comes_back_and_does_not_block_the_next_start(box):
    for _ in range(2):
        box.hutch.run("stop", box.name)
        box.hutch.run("start", box.name, timeout=120)
        certificates = box.sh('cksum < "$SSL_CERT_FILE"')
        box.sh("rm -rf /tmp/.hutch/* /tmp/.hutch")
        assert box.sh('cksum < "$SSL_CERT_FILE"') == certificates
