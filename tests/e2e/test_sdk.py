"""The SDKs, installed from their packages, on their own and through a server."""

import base64
import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Sandbox, read_until, wait_until
from harness.node import CLIENTS
from harness.server import KEY, Server
from harness.tools import needs

CHECKOUT = Path(__file__).parents[2]
PYTHON = "/tmp/python/bin/python"


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=170, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    needs("python-packages")
    folder = tmp_path_factory.mktemp("python")
    source = shutil.copytree(CHECKOUT / "sdk/python", folder / "source")
    pip = [PYTHON, "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "wheel", "--no-index", "--no-deps", "--no-build-isolation", source, cwd=folder)
    run(*pip, "install", "--no-index", "--no-deps", "-t", folder / "site", *folder.glob("*.whl"))
    assert (folder / "site/hutch/py.typed").exists()
    return SimpleNamespace(
        client=[PYTHON, CLIENTS / "sdk_python.py"],
        example=lambda name: [PYTHON, source / f"examples/{name}.py"],
        # conda's Node would look for its settings where it was installed, out of this user's reach.
        env={"PYTHONPATH": str(folder / "site"), "OPENSSL_CONF": "/dev/null"},
    )


@pytest.fixture(scope="module")
def typescript(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typescript")
    source = shutil.copytree(CHECKOUT / "sdk/typescript", folder / "source")
    (source / "node_modules").symlink_to(CHECKOUT / "node_modules")
    npm = ["node", os.path.realpath(shutil.which("npm")), "--offline", "--no-audit"]
    run(*npm, "pack", cwd=source)
    app = shutil.copytree(source / "examples", folder / "app")
    (app / "package.json").write_text('{"type": "module"}')
    run(*npm, "install", *source.glob("*.tgz"), cwd=app)
    assert (app / "node_modules/hutch/dist/index.d.ts").exists()
    (app / "node_modules/playwright-core").symlink_to(CHECKOUT / "node_modules/playwright-core")
    return SimpleNamespace(
        client=["node", shutil.copy(CLIENTS / "sdk_typescript.js", app)],
        example=lambda name: ["node", app / f"{name}.js"],
        env={},
    )


@contextlib.contextmanager
def environment(hutch, sdk, where, *options):
    """Gives the variables with which a program finds Hutch, and the server if there is one."""
    if where == "local":
        yield hutch.env | sdk.env, None
        return
    with Server(hutch, *options) as server:
        remote = {"HUTCH_URL": server.url, "HUTCH_API_KEY": KEY, "HUTCH_HOME": "/nonexistent"}
        yield hutch.env | sdk.env | remote, server


def names(hutch):
    return [status["name"] for status in hutch.json("ls")]


def check_scenarios(hutch, sdk, folder, *scenarios):
    for where in ("local", "remote"):
        with environment(hutch, sdk, where) as (env, _):
            for scenario in scenarios:
                run(*sdk.client, scenario, env=env, cwd=folder)
        assert names(hutch) == ["kept"] and Sandbox(hutch, "kept").sh("cat f") == "1"
        hutch.run("rm", "kept")


def check_lifetime(hutch, sdk, where):
    """A private server ends the sandbox at once, so its lease can be long."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    command = [*sdk.client, "linger", "600000" if where == "local" else "6000"]
    with (
        environment(hutch, sdk, where) as (env, server),
        subprocess.Popen(command, env=env, **pipes) as program,
    ):
        read_until(program.stdout, b"ready\n")
        if server:
            server.kill()
            server.start()
            ends = hutch.json("status", "box")["lease_ends_ms"]
            wait_until(lambda: hutch.json("status", "box")["lease_ends_ms"] > ends, "a renewal")
        program.stdin.write(b"echo $((6 * 7))\n")
        read_until(program.stdout, b"42\n")
        program.kill()
        wait_until(lambda: not (hutch.home / "sandboxes/box").exists(), "the sandbox to go")


def check_example(hutch, sdk):
    page = "data:text/html,<title>Hi</title>one two"
    assert run(*sdk.example("browse"), page, env=hutch.env | sdk.env) == "Hi has 2 words\n"


def test_python(hutch, python, tmp_path):
    check_scenarios(hutch, python, tmp_path, "blocking", "concurrent", "ownership")
    check_example(hutch, python)


def test_typescript(hutch, typescript, tmp_path):
    check_scenarios(hutch, typescript, tmp_path, "everything", "ownership")
    check_example(hutch, typescript)
    # It never closes its client, and must end all the same.
    run(*typescript.client, "desktop", env=hutch.env)
    wait_until(lambda: names(hutch) == [], "the desktop to go")


@pytest.mark.parametrize("where", ["local", "remote"])
@pytest.mark.parametrize("language", ["python", "typescript"])
def test_a_sandbox_lives_as_long_as_its_program(request, hutch, language, where):
    check_lifetime(hutch, request.getfixturevalue(language), where)


@pytest.mark.parametrize("language", ["python", "typescript"])
@pytest.mark.parametrize("mishap", ["crash", "lapse"])
def test_work_outlasts_the_default_lease(request, hutch, language, mishap):
    sdk = request.getfixturevalue(language)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}

    def only_the_work_is_left():
        return [(it["name"], it.get("kept")) for it in hutch.json("ls")] == [("box", True)]

    with (
        environment(hutch, sdk, "local" if mishap == "crash" else "remote") as (env, server),
        subprocess.Popen([*sdk.client, "work"], env=env, **pipes) as program,
    ):
        read_until(program.stdout, b"ready\n")
        if server:
            program.send_signal(signal.SIGSTOP)
            for name in "box", "untouched":
                server.json("POST", f"/v1/sandboxes/{name}/renew", {"lease_ms": 1})
        else:
            program.kill()
        try:
            wait_until(only_the_work_is_left)
        finally:
            program.send_signal(signal.SIGCONT)
    assert only_the_work_is_left()
    if server:
        assert program.returncode == 0
        assert hutch.start("box").sh("cat f") == "work"
    else:
        run(*sdk.client, "prune", env=env)
        assert names(hutch) == []


def converse(hutch, python, http_server, vendor, path, replies):
    """Runs a computer-use example against a model with these replies. Returns its requests."""
    model = http_server({path: lambda _: json.dumps(replies.pop(0))})
    env = {f"{vendor.upper()}_BASE_URL": model.url, f"{vendor.upper()}_API_KEY": "test-key"}
    output = run(*python.example(f"{vendor}_loop"), "Click", env=hutch.env | python.env | env)
    assert output.endswith("Done\n") and "test-key" in str(model.requests[0].headers)
    return [json.loads(request.body) for request in model.requests]


def test_the_anthropic_example(hutch, python, http_server):
    actions = [{"action": "left_click", "coordinate": [600, 400]}, {"action": "fly"}]
    uses = [
        {"type": "tool_use", "id": a["action"], "name": "computer", "input": a} for a in actions
    ]
    replies = [{"content": uses}, {"content": [{"type": "text", "text": "Done"}]}]
    requests = converse(hutch, python, http_server, "anthropic", "/v1/messages", replies)
    clicked, refused = requests[1]["messages"][-1]["content"]
    assert base64.b64decode(clicked["content"][0]["source"]["data"]).startswith(b"\x89PNG")
    assert refused["is_error"] and refused["tool_use_id"] == "fly" and "fly" in refused["content"]


def test_the_openai_example(hutch, python, http_server):
    click = {"type": "click", "button": "left", "x": 600, "y": 400}
    call = {
        "type": "computer_call",
        "call_id": "c1",
        "actions": [click],
        "pending_safety_checks": [],
    }
    done = {"type": "message", "content": [{"type": "output_text", "text": "Done"}]}
    replies = [{"id": "r1", "output": [call]}, {"id": "r2", "output": [done]}]
    second = converse(hutch, python, http_server, "openai", "/responses", replies)[1]
    (output,) = second["input"]
    assert (second["previous_response_id"], output["call_id"]) == ("r1", "c1")
    assert output["output"]["image_url"].startswith("data:image/png;base64,iVBOR")
