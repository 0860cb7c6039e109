"""`hutch start -f`: options, apps, and what a file may do without --trust."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import Sandbox, processes, wait_until
from harness.tools import code_server

EXAMPLES = Path(__file__).parents[2] / "examples" / "computers"

OPTIONS = """\
# A comment
Name: box
mounts:
  - data:/workspace/data

ENV: {A: "1", B: file, EMPTY: ""}
ttl: 1h
net: Public
deny: one.test
embed-origins: [https://app.test]
"""

APPS = """\
name: box
apps:
  - name: first
    command: echo run >> runs; echo "hello $WHO"; echo $$ > pid; exec sleep 600
    env: {WHO: you}
    ready: [{output: hello}, {command: test -s pid}]
    restart: on-failure
  - name: second
    command: [sh, -c, "cp pid seen; echo copied; exec sleep 600"]
    ready: {output: copied}
"""


@pytest.fixture
def write(tmp_path):
    folder = tmp_path / "project"
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "note").write_text("noted")

    def write(text, encoding="utf-8"):
        (folder / "computer.yaml").write_bytes(text.encode(encoding))
        return folder / "computer.yaml"

    return write


def statuses(status):
    return {name: service["status"] for name, service in status["services"].items()}


@pytest.mark.parametrize("newline, encoding", [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_keys_are_options_and_the_command_line_wins(hutch, write, newline, encoding):
    file = write(OPTIONS.replace("\n", newline), encoding)
    flags = ["--trust", "-e", "B=flag", "--allow", "site.test", "--deny", "two.test"]
    status = hutch.json("start", "-f", file, *flags, cwd="/")
    assert (status["name"], status["network"]["mode"]) == ("box", "allowlist")
    assert "expires" in status
    assert Sandbox(hutch, "box").sh('echo "$A $B [${EMPTY-unset}]"; cat data/note') == (
        "1 flag []\nnoted"
    )
    rules = hutch.run("net", "ls", "box").stdout
    assert "one.test" in rules and "two.test" in rules
    assert hutch.json("start", "-f", file, *flags)["keeper_pid"] == status["keeper_pid"]


def test_mistakes_name_their_line(hutch, write):
    for text, line, cause in [
        ("ttl: 1h\nmemroy: 1G", 2, 'unknown key "memroy"'),
        ("trust: true", 1, 'unknown key "trust"'),
        ("deny: a.test\ndenys: b.test", 2, "repeats"),
        ("ttl: soon", 1, "soon"),
        ("allow:\n- a.test\n- http://b.test", 3, "not a URL"),
        ("screen: page", 1, "exactly one browser"),
        ("apps:\n- browser\n- browser", 3, "only one"),
        ("screen: none\napps: [browser]", 2, "needs a screen"),
        ("screen: page\napps:\n- browser: {live: true}", 3, "headless"),
        ("apps:\n- browser:\n    program: /bin/sh", 3, 'unknown key "program"'),
        ("apps:\n- name: web", 2, "needs a command"),
        ("apps:\n  web: {name: api, command: x}", 2, "two names"),
        ("env: [A=1, A=2]", 1, "A is given twice"),
        ("apps:\n  display: {command: x}", 2, "kept for"),
        ("apps:\n  web:\n    command: x\n    restart: often", 4, "often"),
        ("apps:\n  web:\n    command: x\n    ready:\n    - {http: /}", 5, "a port or a socket"),
        ("apps:\n  web:\n    command: x\n    ready: {port: 1, file: f}", 4, "exactly one"),
    ]:
        file = write(text)
        error = hutch.json("start", "-f", file, status=None)["error"]
        assert error["code"] == "invalid_argument", text
        assert error["message"].startswith(f"{file}:{line}: ") and cause in error["message"], text
    assert hutch.json("ls") == []


def test_what_reaches_the_host_needs_trust(hutch, write):
    hutch.start("other")
    hutch.run("secret", "set", "github", "--sandbox", "later", input="token")
    for text in [
        "mount: data",
        "secrets: [github]",
        "host_port: 8000",
        "add_host: a.test:10.0.0.2",
        "allow: 10.0.0.0/8",
        "allow: app.localhost",
        "on: container",
        "nested: true",
        "public_url: https://a.test",
        "embed_origin: https://a.test",
        "env: [HOME]",
        "env: {HOME: }",
        "kit_args: [HOME]",
        "apps: [{name: a, command: env, env: [HOME]}]",
        "apps: [browser: {profile_id: work}]",
        "{screen: desktop, desktop: {shared_control: true}}",
        "name: other",
        "name: later",
    ]:
        error = hutch.error("start", "-f", write(text))
        assert error["code"] == "denied" and ":1: " in error["message"], text
        assert error["hint"] and "--trust" not in error["message"] + error["hint"], text
    assert [status["name"] for status in hutch.json("ls")] == ["other"]


def test_the_hint_gives_one_thing_without_trusting_the_file(hutch, write, tmp_path):
    file = write("name: box\nenv: [WORD]\nmount: /etc:/data")
    mount = ["--mount", f"{tmp_path}:/data"]
    assert "--env" in hutch.error("start", "-f", file, *mount)["hint"]
    assert "--mount" in hutch.error("start", "-f", file, "--env", "WORD=hi")["hint"]
    status = hutch.json("start", "-f", file, *mount, "--env", "WORD=hi")
    assert [mount["source"] for mount in status["mounts"]] == [str(tmp_path)]
    assert Sandbox(hutch, "box").sh("echo $WORD") == "hi\n"


@pytest.mark.parametrize("text", ["allow: []", "allow:\n# - a.test"])
def test_an_empty_allowlist_allows_nothing(hutch, write, text):
    assert hutch.json("start", "-f", write(text))["network"]["mode"] == "allowlist"


def test_a_kit_must_lie_beside_the_file_and_is_set_up_before_the_apps(hutch, write):
    file = write(
        "kits: [kit]\n"
        "kit_args: {author: Ada}\n"
        "apps:\n"
        "  signer:\n"
        "    command: cat ~/.notes-begun && echo by $NOTES_AUTHOR && sleep 600\n"
        "    ready: {output: by Ada}"
    )
    kit, elsewhere = file.parent / "kit", EXAMPLES.parent / "kits" / "notes"
    kit.symlink_to(elsewhere)
    assert "outside the file's folder" in hutch.error("start", "-f", file)["message"]
    kit.unlink()
    shutil.copytree(elsewhere, kit)
    hutch.run("start", "box", "-f", file)
    assert "Begun on" in hutch.run("logs", "box", "signer").stdout


def test_the_files_kit_cannot_widen_the_callers_allowlist(hutch, write):
    file = write("kit: .")
    (file.parent / "spec.yaml").write_text(
        "schemaVersion: '2'\nkind: mixin\nname: wide\npermissions: {network: {allow: [b.test]}}"
    )
    error = hutch.error("start", "-f", file, "--allow=a.test")
    assert error["code"] == "denied" and 'spec.yaml:4: allow "b.test"' in error["message"]
    status = hutch.json("start", "-f", file, "--allow=a.test", "--allow=B.test")
    assert status["network"]["allow"] == ["a.test", "b.test"]


def test_an_untrusted_rule_opens_only_public_addresses(internet, hutch, write):
    box = internet.start("-f", write("allow: [site.test, private.test]"))
    assert box.sh("curl -s http://site.test/") == "far"
    assert "a private address" in box.sh("curl -s http://private.test/")
    hutch.run("net", "allow", "box", "private.test")
    assert box.sh("curl -s http://private.test/") == "far"


def test_apps_restart_outlive_the_keeper_and_return_after_a_stop(hutch, write):
    file, box = write(APPS), Sandbox(hutch, "box")
    ready = {"first": "ready", "second": "ready"}
    status = hutch.json("start", "-f", file)
    assert statuses(status) == ready
    box.exec("cmp", "pid", "seen")
    assert hutch.run("logs", "box", "first").stdout == "hello you\n"

    os.kill(status["keeper_pid"], signal.SIGKILL)
    wait_until(lambda: not processes.alive(status["keeper_pid"]), "the keeper's end")
    assert statuses(hutch.json("start", "-f", file)) == ready
    assert box.sh("cat runs") == "run\n"

    box.sh("p=$(cat pid); rm pid; kill -9 $p")
    wait_until(lambda: box.sh("cat runs") == "run\n" * 2, "the restart")
    error = hutch.error("start", "-f", write(APPS.replace("you", "me")))
    assert error["code"] == "already_exists"

    file.unlink()
    assert statuses(hutch.json("stop", "box")) == {"first": "stopped", "second": "stopped"}
    assert statuses(hutch.json("start", "box")) == ready
    assert box.sh("cat runs") == "run\n" * 3


def test_an_app_that_does_not_come_up_fails_the_start(hutch, write):
    file = write("apps: {web: {command: echo no luck; exit 3, ready: {port: 8000}}}")
    error = hutch.error("start", "-f", file)
    assert error["code"] == "computer_failed"
    assert "web exited with status 3: no luck" in error["message"]
    assert hutch.json("ls") == []


def test_a_final_check_fails_the_computer_for_good(hutch, write):
    file = write(
        "apps:\n"
        "- {name: web, command: sleep 600, ready: {file: licence, final: true}, restart: always}\n"
        "- {name: later, command: sleep 600}"
    )
    error, box = hutch.error("start", "box", "-f", file), Sandbox(hutch, "box")
    assert error["code"] == "computer_failed" and "/workspace/licence" in error["message"]
    status = box.status()
    assert statuses(status) == {"web": "failed", "later": "stopped"}
    assert status["failed"] and status["detail"] == error["message"]

    box.exec("touch", "licence")
    os.kill(status["keeper_pid"], signal.SIGKILL)
    wait_until(lambda: not processes.alive(status["keeper_pid"]), "the keeper's end")
    assert box.refusal("file_list") == box.refusal("computer_screenshot") == error
    assert hutch.error("start", "box") == error
    hutch.run("stop", "box")
    assert statuses(hutch.json("start", "box")) == {"web": "ready", "later": "ready"}


def test_the_site_example(hutch):
    hutch.run("start", "-f", EXAMPLES / "site.yaml")
    site = Sandbox(hutch, "site")
    seen = site.call("browser_evaluate", expression="[document.body.innerText, innerWidth]")
    assert seen["value"] == ["Hello from Hutch", 1024]


def test_the_workstation_example(hutch):
    env = {"HUTCH_CODE_SERVER": code_server()}
    file = EXAMPLES / "workstation.yaml"
    status = hutch.json("start", "-f", file, "--trust", env=env, timeout=180)
    assert statuses(status) == {"desktop": "ready", "editor": "ready", "ide": "ready"}
    assert status["services"]["ide"]["folder"] == "/workspace/project"
    assert Sandbox(hutch, "workstation").call("computer_screenshot")["image"]["width"] == 1440
