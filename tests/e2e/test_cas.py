"""Where the CAs that a sandbox trusts come from, and when they go."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import computers
from harness.authority import Authority
from test_secrets import PINS, set_secret

DEBIAN_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
BEGIN = "BEGIN CERTIFICATE"


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path)


@pytest.mark.root
@pytest.mark.parametrize(
    "place", ["pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "ssl/ca-bundle.pem", "ssl/cert.pem"]
)
def test_the_system_bundle_is_found_on_other_distributions(hutch, ca, http_server, tmp_path, place):
    bundle = tmp_path / "etc" / place
    bundle.parent.mkdir(parents=True)
    bundle.write_text(DEBIAN_BUNDLE.read_text() + ca.file.read_text())
    set_secret(hutch)
    script = """mount -t overlay -o "lowerdir=$0/etc:/etc" none /etc &&
        mount -t tmpfs none /etc/ssl/certs && exec "$@" """
    url = f"https://api.test:{http_server({'/': 'hello.'}, tls=ca.tls).port}"
    inside = f'grep -c "{BEGIN}" "$SSL_CERT_FILE"; curl -sS {url} {url.replace("api", "other")}'
    run = [hutch.program, "run", "--secret=api", *PINS, "--", "sh", "-c", inside]
    command = [shutil.which("unshare"), "--mount", "sh", "-c", script, tmp_path, *run]
    said = subprocess.check_output(command, env=hutch.env, text=True, timeout=60)
    assert said == f"{bundle.read_text().count(BEGIN) + 1}\nhello.hello."


def test_a_ca_file_that_cannot_be_used_fails_the_start(hutch, ca, tmp_path):
    closed, large = tmp_path / "closed.pem", tmp_path / "large.pem"
    closed.touch(mode=0)
    large.write_text(ca.file.read_text() + "\n" * (2 << 20))
    for file, cause in [(closed, "Permission denied"), (large, "larger than")]:
        said = hutch.run("start", "box", env={"PIP_CERT": file}, status=1).stderr
        assert "PIP_CERT" in said and str(file) in said and cause in said
    hutch.run("start", "box", env={"PIP_CERT": tmp_path / "missing.pem"})


def test_a_secret_whose_ca_cannot_be_installed_says_so(hutch, sandbox):
    sandbox.sh("mkdir /tmp/.hutch/ca-bundle.pem")
    options = ["--sandbox=box", "--host=api.test", "--env=TOKEN"]
    said = hutch.run("secret", "set", "api", *options, input="a-value", status=1).stderr
    assert "is stored" in said and "cannot give the sandbox its CAs" in said
    sandbox.sh("rmdir /tmp/.hutch/ca-bundle.pem")
    hutch.run("secret", "set", "api", *options, input="a-value")
    assert BEGIN in sandbox.sh('cat "$SSL_CERT_FILE"')


def test_chromium_has_the_cas_of_this_start_and_no_others(hutch, ca, http_server):
    url = f"https://other.test:{http_server({'/': 'hello.'}, tls=ca.tls).port}"
    start = ["browser", "start", "--session-id", "box"]
    box = hutch.start("box", *PINS, env={"SSL_CERT_FILE": ca.file})
    box.sh("rm -r ~/.pki")
    hutch.run(*start, "--url", url)
    browser = computers.Computer(hutch, "box")
    assert browser.evaluate("document.body.innerText") == "hello."
    hutch.run("stop", "box")
    hutch.run(*start)
    assert "ERR_CERT" in browser.refusal("browser_navigate", url=url)["message"]
    assert not (box.folder / "cas-added").exists()
