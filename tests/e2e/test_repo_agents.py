"""`hutch repo run`: the shell, the host's installs, and real agents against mock model APIs."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import Response, Sandbox, Terminal
from harness.authority import Authority

MODULES = Path(__file__).parents[2] / "node_modules"
KEY = "sk-test-7d1e04b9c2"
ANSWER = "The mock has spoken."


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def put_on_path(hutch, link, program):
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    hutch.env["PATH"] = f"{link.parent}:{hutch.env['PATH']}"


def set_up(checkout, agent, *options):
    status = checkout.json("setup", "--agent", agent, "--no-token", *options)
    return Sandbox(checkout.hutch, status["sandbox"])


def test_the_shell_runs_in_the_matching_folder(hutch, checkout, monkeypatch):
    assert "repo setup" in checkout.repo("run", status=125).stderr
    assert "opencode" in checkout.error("setup", "--agent", "eliza", "--no-token")["hint"]
    status = checkout.setup()
    assert "--replace" in checkout.error("setup", "--agent", "codex", "--no-token")["hint"]
    hutch.run("stop", status["sandbox"])

    script = 'pwd; cat; echo "$1|$SSH_AUTH_SOCK|$PRIVATE"; test -t 1 || exit 7'
    env = {"SSH_AUTH_SOCK": "/tmp/agent.sock", "PRIVATE": "mine"}
    arguments = ["run", "--", "-c", script, "sh", "a $b"]
    result = checkout.at("src").repo(*arguments, input="in\n", env=env, status=7)
    assert result.stdout == f"{status['path']}/src\nin\na $b||\n"
    (checkout.path / "untracked").mkdir()
    result = checkout.at("untracked").repo("run", "--", "-c", "pwd")
    assert result.stdout == status["path"] + "\n" and "top of the repository" in result.stderr

    monkeypatch.chdir(checkout.path)
    with Terminal(hutch, "repo", "run", rows=31, columns=97) as terminal:
        terminal.type("stty size; exit 3\n")
        terminal.expect("31 97")
        assert terminal.wait() == 3


def test_a_native_install_is_shown_alone_and_follows_upgrades(hutch, checkout):
    folder = Path(hutch.env["HOME"]) / ".local/bin"
    box = set_up(checkout, "gemini")
    assert "npm install -g @google/gemini-cli" in checkout.repo("run", status=127).stderr

    hutch.env["PATH"] = f"{folder}:{hutch.env['PATH']}"
    write_program(folder / "private", "")
    for secret in ("gemini", "openai"):
        hutch.run("secret", "set", secret, input=KEY)
    script = 'ls "${0%/*}"; test -w "$0" || echo "${GEMINI_API_KEY%-*}|$OPENAI_API_KEY"'
    for version in (1, 2):
        write_program(folder / "gemini", f"#!/bin/sh\necho {version}; {script}\n")
        assert checkout.repo("run").stdout == f"{version}\ngemini\nhutch-gemini|\n"
    hutch.run("stop", box.name)
    assert checkout.repo("run").stdout.startswith("2\n")

    box.sh("mkdir -p ~/.local/bin; ln -s /bin/echo ~/.local/bin/gemini")
    assert checkout.repo("run", "--", "its own").stdout == "its own\n"


def test_a_global_package_comes_with_its_node(hutch, checkout):
    prefix = Path(hutch.env["HOME"]) / ".nvm/versions/node/v22"
    package = prefix / "lib/node_modules/@google/gemini-cli"
    write_program(prefix / "bin/node", '#!/bin/sh\necho its node; . "$1"\n')
    write_program(prefix / "lib/node_modules/@google/other/index.js", "")
    put_on_path(hutch, prefix / "bin/gemini", package / "dist/index.js")
    set_up(checkout, "gemini")
    for version in (1, 2):
        shutil.rmtree(package, ignore_errors=True)
        script = '#!/usr/bin/env node\ncd "${1%/*}/.."; cat version; ls ..\n'
        write_program(package / "dist/index.js", script)
        (package / "version").write_text(f"{version}\n")
        assert checkout.repo("run").stdout == f"its node\n{version}\ngemini-cli\n"


def test_an_install_that_the_sandbox_could_redirect_is_refused(hutch, checkout, tmp_path):
    write_program(tmp_path / "private", "#!/bin/sh\n")
    put_on_path(hutch, checkout.path / "bin/gemini", tmp_path / "private")
    set_up(checkout, "gemini", "--direct")
    checkout.repo("run", status=127)
    put_on_path(hutch, tmp_path / "bin/gemini", checkout.path / "bin/gemini")
    assert "the sandbox can write" in checkout.repo("run", status=125).stderr


def events(*items):
    body = "".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items)
    return Response(body, headers={"Content-Type": "text/event-stream"})


@pytest.fixture
def model_api(hutch, http_server, tmp_path):
    """Serves `routes` as the API's own host. Gives the server, and the options that reach it."""

    def serve(host, routes):
        ca = Authority(tmp_path, [host])
        hutch.env["SSL_CERT_FILE"] = str(ca.file)
        server = http_server(routes, tls=ca.tls)
        server.url = f"https://{host}:{server.port}"
        return server, [f"--add-host={host}:127.0.0.1", f"--allow={host}:{server.port}"]

    return serve


def test_codex_completes_a_turn(hutch, checkout, model_api):
    def respond(request):
        if request.method != "POST":
            return Response(status=426)  # to a WebSocket, so that it uses plain requests
        item = {"type": "message", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": ANSWER}]
        if b"function_call_output" not in request.body:
            item = {"type": "function_call", "call_id": "1", "name": "exec_command"}
            item["arguments"] = json.dumps({"cmd": "cp README copied"})
        return events(
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "1"}},
        )

    api, options = model_api("api.openai.com", {"/v1/responses": respond})
    put_on_path(hutch, Path(hutch.env["HOME"]) / "bin/codex", MODULES / ".bin/codex")
    hutch.run("secret", "set", "openai", input=KEY)
    box = set_up(checkout, "codex", *options)
    settings = [
        f'openai_base_url="{api.url}/v1"',
        "analytics.enabled=false",
        "check_for_update_on_startup=false",
        "features.plugins=false",
        "features.enable_request_compression=false",
    ]
    flags = [f"--config={setting}" for setting in settings]
    result = checkout.repo("run", "--", "exec", "--model=mock", *flags, "Speak", input="")
    assert ANSWER in result.stdout
    assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {KEY}"}
    assert box.sh("cat /workspace/widgets/copied") == "hello\n"
    box.sh(f"! grep -r {KEY} ~")

    checkout.repo("run", "--", "login", "--with-api-key", input="sk-made-inside-12345")
    hutch.run("stop", box.name)
    assert "12345" in checkout.repo("run", "--", "login", "status").stderr


def test_claude_code_completes_a_turn(hutch, checkout, model_api):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    delta = {"type": "text_delta", "text": ANSWER}
    reply = events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )
    api, options = model_api("api.anthropic.com", {"/v1/messages": reply})
    # Install scripts are not run here. The package's would link this file in as its program.
    machine = {"x86_64": "x64", "aarch64": "arm64"}[os.uname().machine]
    program = MODULES / f"@anthropic-ai/claude-code-linux-{machine}/claude"
    put_on_path(hutch, Path(hutch.env["HOME"]) / "bin/claude", program)
    hutch.run("secret", "set", "anthropic", input=KEY)
    env = [f"ANTHROPIC_BASE_URL={api.url}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"]
    box = set_up(checkout, "claude", *options, *(f"--env={pair}" for pair in env))
    assert ANSWER in checkout.repo("run", "--", "-p", "Speak", input="").stdout
    turns = [request for request in api.requests if request.method == "POST"]
    assert {request.headers["x-api-key"] for request in turns} == {KEY}
    box.sh(f"! grep -r {KEY} ~")
