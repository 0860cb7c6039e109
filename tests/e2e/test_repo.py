"""`hutch repo`: which sandbox a checkout has, its settings, reuse and replacement, and bridges."""

import hashlib
import json
import stat

from harness import Sandbox, wait_until
from harness.images import import_tiny
from harness.repos import make_checkout

NAME = "ai-acme-widgets-" + hashlib.sha256(b"github.com/acme/widgets").hexdigest()[:10]
SETUP = ["setup", "--agent", "shell", "--no-token"]


def test_every_spelling_of_the_origin_finds_the_sandbox(hutch, checkout):
    checkout.git("remote", "set-url", "origin", "https://me:s3cret@github.com/Acme/Widgets/")
    status = checkout.at("src").setup()
    assert (status["repository"], status["sandbox"]) == ("Acme/Widgets", NAME)
    assert (status["root"], status["state"]) == (str(checkout.path), "running")
    settings = hutch.home / "repos" / f"{NAME}.json"
    assert stat.S_IMODE(settings.stat().st_mode) == 0o600 and "s3cret" not in settings.read_text()

    checkout.git("config", "url.git@github.com:.insteadOf", "gh:")
    checkout.git("config", "url./srv/mirror/.insteadOf", "https://www.github.com/")
    for url in (
        "git@github.com:acme/widgets.git",
        "ssh://git@ssh.github.com:443/ACME/widgets",
        "gh:acme/widgets",
        "https://www.github.com/acme/widgets",
    ):
        checkout.git("remote", "set-url", "origin", url)
        assert checkout.json("status")["sandbox"] == NAME, url
    checkout.git("worktree", "add", "--quiet", "../linked")
    assert checkout.at("../linked").json("status")["sandbox"] == NAME


def test_a_second_checkout_and_another_origin_are_refused(hutch, checkout, tmp_path):
    checkout.setup()
    second = make_checkout(hutch, tmp_path, name="second")
    for command in (SETUP, ["status"], ["remove", "--force"]):
        error = second.error(*command)
        assert error["code"] == "already_exists" and str(checkout.path) in error["message"]

    checkout.git("remote", "set-url", "origin", "git@ghe.example.com:acme/widgets")
    message = checkout.error(*SETUP)["message"]
    assert "ghe.example.com/acme/widgets" in message and "github.com/acme/widgets" in message
    assert checkout.json("remove")["sandbox"] == NAME
    assert checkout.setup()["host"] == "ghe.example.com"
    assert second.setup()["sandbox"] == NAME != checkout.json("status")["sandbox"]


def test_what_is_not_a_checkout_of_a_repository(hutch, checkout, tmp_path):
    assert "--aws-profile" in hutch.run("repo", "setup", "--help", cwd=tmp_path).stdout
    assert "git repository" in checkout.at("..").error("status")["message"]
    assert checkout.error("status")["hint"] == "hutch repo setup"
    checkout.git("remote", "set-url", "origin", "https://s3cret@example.com/a/b/c")
    error = checkout.error(*SETUP)
    assert "OWNER/NAME" in error["message"] and "s3cret" not in str(error)
    checkout.git("remote", "remove", "origin")
    assert '"origin"' in checkout.error(*SETUP)["message"]


def test_a_refused_set_up_changes_nothing(hutch, checkout):
    config = (checkout.path / ".git/config").read_text()
    for arguments, env, words in [
        (["--clone", "--direct"], {}, "--direct"),
        ([], {"HUTCH_MODE": "copy"}, "HUTCH_MODE"),
        ([], {"HUTCH_TEMPLATE": "absent"}, "absent"),
        (["--kit", "nowhere"], {}, "nowhere"),
        (["--allow", "a b"], {}, "--allow"),
        (["--on", "podman://dev"], {}, "container"),
        (["--force"], {}, "--replace"),
        (["--replace", "--unset", "env"], {}, "--unset"),
    ]:
        assert words in checkout.error(*SETUP, *arguments, env=env)["message"]
    assert hutch.json("ls") == [] and not list(hutch.home.glob("repos/*"))
    assert (checkout.path / ".git/config").read_text() == config
    hutch.start(NAME)
    assert "--replace" in checkout.error(*SETUP)["hint"]


def test_a_sandbox_is_reused_until_it_is_replaced(hutch, checkout):
    status = checkout.setup("--stock-template", env={"HUTCH_TEMPLATE": "absent"})
    assert (status["template"], status["mode"]) == ("host", "clone")
    box = Sandbox(hutch, NAME)
    box.sh("touch ~/kept")
    hutch.run("secret", "set", "openai", "--sandbox", NAME, input="sk-test")
    hutch.run("stop", NAME)
    assert checkout.json("setup", "--no-token")["agent"] == "shell"
    import_tiny(hutch)
    for change in (["--direct"], ["--net", "none"], ["--template", "tiny"]):
        error = checkout.error(*SETUP, *change)
        assert error["code"] == "already_exists" and "--replace" in error["hint"]
    checkout.error(*SETUP, "--replace", "--template", "absent")
    box.sh("test -e ~/kept")

    status = checkout.setup("--replace", "--net", "none", "--direct")
    assert (status["mode"], status["secrets"]) == ("direct", ["openai"])
    box.sh("rm ~/kept")
    checkout.repo("remove")
    assert hutch.json("ls") == hutch.json("secret", "ls") == []
    assert not list(hutch.home.glob("repos/*"))
    assert checkout.setup(env={"HUTCH_MODE": "Direct"})["mode"] == "direct"


def test_a_bridge_runs_only_its_own_command(hutch, checkout):
    checkout.setup()
    box = Sandbox(hutch, NAME)
    bridges = {
        "echo": {"argv": ["sh", "-c", "cat; echo $A >&2; exit 3"], "env": {"A": "b"}},
        "line": {"argv": ["sh", "-c", "read -r line; echo $line; exit 4"]},
        "wait": {"argv": ["sh", "-c", "tail -f /dev/null & wait"]},
    }
    (box.folder / "bridges.json").write_text(json.dumps({"version": 1, "bridges": bridges}))
    bridge = ["/.hutch/hutch-guest", "bridge"]
    data = bytes(range(256)) * 20000
    result = box.exec(*bridge, "echo", "; id", input=data, status=3)
    assert (result.stdout_bytes, result.stderr) == (data, "b\n")
    for unread in ("b\n", "b\n" * 10000):
        assert box.exec(*bridge, "line", input="a\n" + unread, status=4).stdout == "a\n"
    assert '"sh"' in box.exec(*bridge, "sh", status=125).stderr

    waiting = box.popen(*bridge, "wait")
    wait_until(lambda: hutch.processes("tail"), "the host's command to start")
    waiting.kill()
    wait_until(lambda: not hutch.processes("tail"), "the host's command to end")
    hutch.run("fork", NAME, "copy")
    Sandbox(hutch, "copy").exec(*bridge, "echo", status=125)
