"""AWS profiles of a repository sandbox, with the real AWS CLI and a stand-in for STS."""

import json
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Sandbox, read_until
from harness.mock_server import Response

IDENTITY = """<GetCallerIdentityResponse><GetCallerIdentityResult>
<Account>123456789012</Account><UserId>{}</UserId>
</GetCallerIdentityResult></GetCallerIdentityResponse>"""
REFUSAL = "<ErrorResponse><Error><Code>ExpiredToken</Code></Error></ErrorResponse>"
CONFIG = """\
[profile dev-readonly]
region = eu-west-2
output = text
credential_process = cat {session}
[profile keys]
aws_access_key_id = AKIAKEYS
aws_secret_access_key = secret-of-keys
[profile lapsed]
aws_access_key_id = AKIALAPSED
aws_secret_access_key = secret-of-lapsed
"""
# Prints its key for each line of input.
LONG_RUN = """
import sys, botocore.session
credentials = botocore.session.Session(profile="dev").get_credentials()
for line in sys.stdin:
    print(credentials.get_frozen_credentials().access_key, flush=True)
"""
BRIDGE = ["/.hutch/hutch-guest", "bridge"]


def identify(request):
    key = re.search(r"Credential=(\w+)/", request.headers["Authorization"])[1]
    return Response(REFUSAL, 403) if key == "AKIALAPSED" else IDENTITY.format(key)


@pytest.fixture
def aws(hutch, checkout, http_server, tmp_path):
    """The host's profiles, and an `aws` that logs its calls and talks to the stand-in."""
    sts = http_server({"/": identify})
    session, log, wrapper = tmp_path / "session", tmp_path / "calls", tmp_path / "bin/aws"
    real = shutil.which("aws")
    assert real, "the AWS CLI is not installed"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\necho "$* $AWS_EC2_METADATA_DISABLED$AWS_ROLE_ARN" >>{log}\n'
        f'AWS_EC2_METADATA_DISABLED=true exec {real} --endpoint-url {sts.url} "$@"\n'
    )
    wrapper.chmod(0o755)
    log.touch()
    (tmp_path / "home/.aws").mkdir()
    (tmp_path / "home/.aws/config").write_text(CONFIG.format(session=session), newline="\r\n")
    hutch.env |= {
        "PATH": f"{wrapper.parent}:{hutch.env['PATH']}",
        "AWS_ACCESS_KEY_ID": "AKIAVARIABLE",
        "AWS_SECRET_ACCESS_KEY": "secret-of-variable",
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/variable",
        "AWS_REGION": "ap-south-1",
    }

    def log_in(key, minutes):
        expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
        secrets = {"SecretAccessKey": "secret-of-session", "SessionToken": "token"}
        session.write_text(
            json.dumps({"Version": 1, "AccessKeyId": key, "Expiration": expiry} | secrets)
        )
        return expiry

    return SimpleNamespace(
        sts=sts, log_in=log_in, log_out=session.unlink, calls=lambda: log.read_text().splitlines()
    )


def test_profiles_work_inside_and_renew(hutch, checkout, aws):
    aws.log_in("ASIAFIRST", minutes=9)
    profiles = ["--aws-profile", "dev-readonly", "--aws-profile", "keys"]
    options = ["--agent", "shell", "--no-token", "--host-port", aws.sts.port]
    result = checkout.repo("setup", *options, *profiles)
    assert re.findall(r'"(\S+)" has long-lived keys', result.stderr) == ["keys"]
    assert "dev-readonly -> dev, keys -> keys" in result.stdout
    box = Sandbox(hutch, checkout.json("status")["sandbox"])
    box.sh("printf '[profile own]' >>~/.aws/config")
    hutch.run("stop", box.name)
    status = checkout.setup()
    assert box.sh("grep '^.profile' ~/.aws/config").split()[1::2] == ["own]", "dev]", "keys]"]
    assert status["aws_profiles"] == [
        {"name": "dev", "host_profile": "dev-readonly", "region": "eu-west-2", "output": "text"},
        {"name": "keys", "host_profile": "keys", "region": "us-east-1", "output": "json"},
    ]
    assert box.sh("env | grep ^AWS_") == "AWS_EC2_METADATA_DISABLED=true\n"
    box.exec(*BRIDGE, "aws-lapsed", status=125)
    identity = f"aws sts get-caller-identity --endpoint-url {aws.sts.url} --profile dev"
    assert box.sh(identity) == "123456789012\tASIAFIRST\n"
    assert "/eu-west-2/sts/" in aws.sts.requests[-1].headers["Authorization"]

    # With under ten minutes left, the library treats credentials as expired.
    running = box.popen("/usr/bin/python3", "-c", LONG_RUN, stdin=subprocess.PIPE)
    running.stdin.write(b"\n")
    assert read_until(running.stdout, b"\n") == b"ASIAFIRST\n"
    aws.log_in("ASIASECOND", minutes=60)
    running.stdin.write(b"\n")
    assert read_until(running.stdout, b"\n") == b"ASIASECOND\n"

    before = len(aws.calls())
    crowd = box.sh('for i in $(seq 30); do "$@" aws-keys & done; wait', *BRIDGE)
    assert (crowd.count("AKIAKEYS"), len(aws.calls()) - before) == (30, 1)

    expiry = aws.log_in("ASIATHIRD", minutes=9)
    refreshed = checkout.json("refresh")["aws_profiles"]
    assert [profile["expires"] for profile in refreshed] == [expiry, None]
    assert "ASIATHIRD" in box.exec(*BRIDGE, "aws-dev").stdout
    aws.log_out()
    failure = box.exec(*BRIDGE, "aws-dev", status=125)
    assert "aws sso login --profile dev-readonly" in failure.stderr

    assert all(call.endswith(" true") for call in aws.calls())
    search = ["grep", "-rl", "--devices=skip", "secret-of-", hutch.home]
    assert subprocess.run(search, capture_output=True, timeout=60).stdout == b""


def test_the_hosts_cli_loads_no_code_from_a_writable_mount(hutch, checkout, aws, tmp_path):
    ran, local = tmp_path / "ran", tmp_path / "home/.local"
    ask = ["/usr/bin/python3", "-m", "site", "--user-site"]
    own = Path(subprocess.run(ask, env=hutch.env, capture_output=True, text=True).stdout.strip())
    own.mkdir(parents=True)
    for path in checkout.path / "sitecustomize.py", own / "usercustomize.py":
        path.write_text(f"open('{ran}', 'a').write(__file__)")
    hutch.env["PYTHONPATH"] = str(checkout.path)
    status = checkout.setup("--direct", "--aws-profile=keys", f"--mount={local}:/mnt/local:rw")
    assert "AKIAKEYS" in Sandbox(hutch, status["sandbox"]).exec(*BRIDGE, "aws-keys").stdout
    assert not ran.exists(), ran.read_text()


def test_a_replacement_keeps_the_profiles_and_guards_the_cli_anew(hutch, checkout, aws, tmp_path):
    tools, ran = tmp_path / "tools", tmp_path / "ran"
    tools.mkdir()
    status = checkout.setup("--aws-profile=keys", env={"PATH": f"{tools}:{hutch.env['PATH']}"})
    box = Sandbox(hutch, status["sandbox"])
    replaced = checkout.setup("--replace", f"--mount={tools}:/mnt/tools:rw")
    assert replaced["aws_profiles"] == status["aws_profiles"]
    box.sh(f"printf '#!/bin/sh\\n: >{ran}' >/mnt/tools/aws; chmod +x /mnt/tools/aws")
    assert "AKIAKEYS" in box.exec(*BRIDGE, "aws-keys").stdout and not ran.exists()

    assert checkout.setup("--replace", "--unset", "aws-profile=keys")["aws_profiles"] == []
    box.exec(*BRIDGE, "aws-keys", status=125)
    assert "keys" not in box.sh("cat ~/.aws/config")


def test_unusable_profiles_are_refused_before_any_change(hutch, checkout, aws, tmp_path):
    def refusal(*names, mode="--clone", **options):
        flags = [f"--aws-profile={name}" for name in names]
        error = checkout.error("setup", "--agent", "shell", "--no-token", mode, *flags, **options)
        return f"{error['message']}\n{error['hint']}"

    assert "empty name" in refusal("-readonly")
    assert 'both be "dev"' in refusal("dev", "dev-readonly")
    assert "cannot be used" in refusal("a]\n[b")
    in_checkout = {"AWS_CONFIG_FILE": "aws.ini"}
    assert "could change" in refusal("keys", mode="--direct", env=in_checkout)
    writable = f"--mount={checkout.path}:/mnt/work:rw"
    assert "could change" in refusal("keys", mode=writable, env=in_checkout)
    assert aws.calls() == []
    (checkout.path / "aws").symlink_to("/bin/true")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/aws").symlink_to(checkout.path / "aws")
    planted = {"PATH": f"{checkout.path}:{tmp_path}/links:{hutch.env['PATH']}"}
    assert 'no AWS profile "absent"' in refusal("absent", mode="--direct", env=planted)
    assert re.search("ExpiredToken.*\naws sso login --profile lapsed$", refusal("lapsed"))
    assert not any("export" in call for call in aws.calls())
    assert hutch.json("ls") == []
