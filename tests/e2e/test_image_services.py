"""Browser, desktop and IDE on an image. To spare a build, its /usr leads to the machine's."""

import io
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from harness import computers
from harness.authority import Authority
from harness.images import entry, import_tiny, symlink, tar_of
from harness.tools import code_server

SETTINGS = ["alternatives", "chromium", "chromium.d", "dbus-1", "fonts", "ld.so.cache", "xdg"]
ON_IMAGE = ["--template", "full", "--mount", "/usr:/mnt/usr"]


def copies_of(path):
    if path.is_symlink():
        yield symlink(str(path)[1:], str(path.readlink()))
    elif path.is_dir():
        yield entry(str(path)[1:])
        for child in path.iterdir():
            yield from copies_of(child)
    elif path.exists():
        yield entry(str(path)[1:], path.read_bytes())


@pytest.fixture
def image(hutch):
    paths = [Path("/", name) for name in ("bin", "sbin", "lib", "lib64")]
    paths += [Path("/etc", name) for name in SETTINGS] + [Path("/var/cache/fontconfig")]
    entries = [each for path in paths for each in copies_of(path)]
    hutch.run("image", "import", "-", "full", input=tar_of([*entries, symlink("usr", "mnt/usr")]))


def test_chromium_on_an_image_keeps_its_sandbox_and_trusts_the_secrets_ca(
    hutch, image, http_server, tmp_path
):
    ca = Authority(tmp_path)
    api = http_server({"/": "hello."}, tls=ca.tls)
    hutch.env["SSL_CERT_FILE"] = str(ca.file)
    hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", input="s3cret-77e1")
    options = [*ON_IMAGE, "--secret=api", "--add-host=api.test:127.0.0.1"]
    url = f"https://api.test:{api.port}/"
    with computers.running(hutch, "shell", *options, "--url", url) as browser:
        assert browser.evaluate("document.body.innerText") == "hello."
        assert browser.sh('curl -sS -H "Authorization: Bearer $TOKEN" "$1"', url) == "hello."
        assert api.requests[-1].headers["Authorization"] == "Bearer s3cret-77e1"
        arguments = browser.sh("cat /proc/[0-9]*/cmdline || true")
        assert "--type=renderer" in arguments and "--no-sandbox" not in arguments


def test_a_desktop_on_an_image_is_drawn(hutch, image):
    hutch.run("desktop", "start", "--session-id", "desk", "--net", "none", *ON_IMAGE)
    screen = Image.open(io.BytesIO(hutch.run("screenshot", "desk", "-o", "-").stdout_bytes))
    assert screen.convert("RGB").getpixel((880, 510)) == (0xFF, 0xE3, 0xB8)  # the wallpaper's sun


def test_the_hosts_code_server_runs_on_an_image(hutch, image):
    hutch.env["HUTCH_CODE_SERVER"] = code_server()
    started = hutch.json("ide", "start", "--session-id", "work", "--net", "none", *ON_IMAGE)
    url = started["services"]["ide"]["url"].replace("/?", "/healthz?")
    assert "lastHeartbeat" in subprocess.check_output(["curl", "-sS", url], text=True, timeout=30)


def test_an_image_without_the_programs_names_image_build(hutch):
    import_tiny(hutch)
    for kind in ("browser", "desktop"):
        error = hutch.error(kind, "start", "--session-id", kind, "--template", "tiny")
        assert error["code"] == "not_found"
        assert f"hutch image build {kind}" in error["hint"]
