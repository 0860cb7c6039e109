"""--kit, with kits that the tests write."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import Sandbox, wait_until
from harness.images import import_tiny, with_one_id
from harness.terminal import Terminal

HEAD = 'schemaVersion: "2"\nkind: mixin\nname: {}\n'
EXAMPLE = Path(__file__).parents[2] / "examples/kits/notes"


@pytest.fixture
def kit(tmp_path):
    def write(body, files=None, name="tools"):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "spec.yaml").write_text(HEAD.format(name) + body)
        for path, content in (files or {}).items():
            (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "files" / path).write_text(content)
        return folder

    return write


def staged(name):
    return f"""
environment: {{variables: {{WHO: {name}, KEPT: kit}}}}
setup:
  install:
    - command: set -o pipefail; echo install-{name} $(cat ~/{name}) $(ls) >> ~/order
      user: agent
  files:
    - {{path: /home/agent/.config/{name}, content: "in ${{WORKDIR}}", mode: "0600"}}
    - {{path: /home/agent/{name}-once, content: first, onlyIfMissing: true}}
  startup:
    - command: [sh, -c, "echo startup-{name} $(cat ~/.config/{name}) >> ~/order"]
"""


def test_steps_run_in_order_and_install_only_once(hutch, kit):
    kits = [kit(staged(n), {f"home/{n}": "home", "workspace/w": n}, n) for n in "ab"]
    options = [f"--kit={path}" for path in kits]
    box = hutch.start("box", *options, "-e", "KEPT=user")
    startups = "startup-a in /workspace\nstartup-b in /workspace\n"
    first = "install-a home\ninstall-b home\n" + startups
    assert box.sh("cat ~/order") == first
    assert box.sh("echo $WHO $KEPT $(cat w ~/a-once; stat -c %a ~/.config/a)") == (
        "b user bfirst600\n"
    )

    hutch.run("start", "box", *options)
    (kits[0] / "files/home/a").write_text("edited")
    assert hutch.error("start", "box", *options)["code"] == "already_exists"

    box.sh("echo mine | tee w ~/a-once ~/.config/a")
    for path in kits:
        shutil.rmtree(path)
    hutch.run("stop", "box")
    hutch.run("start", "box")
    assert box.sh("cat ~/order w ~/a-once") == first + startups + "mine\nmine\n"

    hutch.run("fork", "box", "copy")
    assert Sandbox(hutch, "copy").sh("cat ~/order") == first + startups * 2


def test_the_example_as_windows_saves_it(hutch, tmp_path):
    spec = shutil.copytree(EXAMPLE, tmp_path / "notes") / "spec.yaml"
    spec.write_bytes(b"\xef\xbb\xbf" + spec.read_bytes().replace(b"\n", b"\r\n"))
    (spec.parent / "files/home/.local/bin/note").chmod(0o755)  # tests/run drops modes
    box = hutch.start("box", "--kit", spec.parent, "--kit-arg", "author=Ada L.")
    assert "note TEXT" in box.sh("note hello && cat ~/kits-memory/notes.md")
    url = box.status()["kits"][0]["ports"][0]["url"]
    fetch = ["curl", "-sfL", "-b", "", "--noproxy", "*", url]
    wait_until(lambda: b"notes/" in subprocess.run(fetch, capture_output=True).stdout, "the server")
    assert box.sh("cat notes/log.md") == "# Notes by Ada L.\nAda L.: hello\n"


@pytest.mark.parametrize("limit", [None, with_one_id], ids=["several ids", "one id"])
def test_install_steps_are_root_on_an_image(hutch, kit, limit):
    import_tiny(hutch, preexec_fn=limit)
    setup = "setup: {install: [{command: id -u > /etc/who}]}"
    path = kit("volumes: [{path: /data}]\n" + setup, {"home/note": "noted\n"})
    script = "cat /etc/who ~/note; touch /data/x; stat -c %U /data ~/note"
    result = hutch.run("run", "--template=tiny", "--kit", path, "--", "sh", "-c", script)
    assert result.stdout == "0\nnoted\nagent\nagent\n"


def test_a_failed_install_gives_its_output_and_leaves_nothing(hutch, kit):
    path = kit("setup:\n  install:\n    - command: seq 9999; touch /usr/tool 2>&1")
    error = hutch.error("start", "box", "--kit", path)
    assert 'kit "tools": install step (line 6) failed: it exited with status 1' in error["message"]
    assert "9999\ntouch: cannot touch '/usr/tool'" in error["message"]
    assert "--template" in error["hint"]
    assert hutch.run("run", "--kit", path, "--", "echo", "ran", status=125).stdout == ""
    assert hutch.json("ls") == []


def test_a_startup_that_fails_later_keeps_apps_down_and_files_in_reach(hutch, kit, tmp_path):
    path = kit("setup: {startup: [{command: [mkdir, made]}]}")
    file = tmp_path / "computer.yaml"
    file.write_text("apps: {web: {command: sleep 600}}")
    box = hutch.start("box", "--kit", path, "-f", file)
    hutch.run("stop", "box")
    assert "File exists" in hutch.error("start", "box")["message"]
    box.refusal("computer_screenshot")  # waits until the apps have had their turn
    status = box.status()
    assert (status["setup"]["status"], status["services"]["web"]["status"]) == ("failed", "stopped")

    box.exec("rmdir", "made")
    hutch.run("stop", "box")
    assert hutch.json("start", "box")["services"]["web"]["status"] == "ready"


def test_a_new_keeper_does_not_repeat_the_steps(hutch, kit):
    path = kit("setup: {startup: [{command: [sh, -c, 'echo ran >> log']}]}")
    box = hutch.start("box", "--kit", path)
    keeper = box.status()["keeper_pid"]
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: box.status().get("keeper_pid", keeper) != keeper, "a new keeper")
    assert box.sh("cat log") == "ran\n"


def test_a_set_up_that_hangs_is_shown_and_can_be_removed(hutch, kit):
    path = kit(r'setup: {install: [{command: sleep 600, description: "Wait\e[2J"}]}')
    with Terminal(hutch, "start", "box", "--kit", path, columns=120) as terminal:
        shown = terminal.expect("(line 4)")
        assert 'waiting for kit "tools": install step "Wait' in shown and "\x1b[2J" not in shown
        assert "Wait" in hutch.json("ls")[0]["setup"]["detail"]
        hutch.run("rm", "box")
        assert terminal.wait() == 1
    assert hutch.json("ls") == []


def test_rules_are_shown_and_private_ones_need_trust(hutch, kit, http_server):
    server = http_server({"/": "private"})
    rule = f"127.0.0.1:{server.port}"
    path = kit(f"permissions: {{network: {{allow: ['{rule}'], deny: ['ads.test:*']}}}}")
    command = ["--kit", path, "--", "curl", "-sf", "--noproxy", "", server.url]
    assert f"add --allow '{rule}'" in hutch.run("run", *command, status=125).stderr
    assert hutch.run("run", "--allow", rule, *command).stdout == "private"
    result = hutch.run("run", "--trust", *command)
    assert result.stdout == "private"
    assert f"allow {rule}\n" in result.stderr and "deny ads.test\n" in result.stderr

    path = kit("permissions: {network: {allow: [a.test]}}")
    network = hutch.start("box", "--kit", path).status()["network"]
    assert (network["mode"], network["public_only"]) == ("public", ["a.test"])


def test_a_kit_gets_only_granted_secrets_for_their_own_hosts(hutch, kit):
    def wanting(domain, required="false"):
        key = f"{{name: ALIAS, inject: [{{domain: {domain}, scheme: bearer}}]}}"
        return kit(f"credentials: [{{service: api, required: {required}, apiKey: {key}}}]")

    hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", input="s3cret")
    show = ["--", "sh", "-c", "echo $ALIAS $TOKEN"]
    assert hutch.run("run", "--trust", "--kit", wanting("api.test"), *show).stdout == "\n"
    assert "--secret api" in hutch.error("start", "--kit", wanting("api.test", "true"))["hint"]
    error = hutch.error("start", "--secret=api", "--kit", wanting("other.test"))
    assert error["code"] == "denied" and "other.test" in error["message"]
    result = hutch.run("run", "--secret=api", "--kit", wanting("api.test"), *show)
    alias, token = result.stdout.split()
    assert alias == token and alias.startswith("hutch-api-")


def test_links_are_followed_only_within_the_kit(hutch, kit, tmp_path):
    path = kit("", {"home/real": "inside"})
    (tmp_path / "private").write_text("outside")
    link = path / "files/home/link"
    for target, code in [
        ("../../../private", "denied"),
        (tmp_path / "private", "denied"),
        (".", "too_large"),
    ]:
        link.symlink_to(target)
        assert hutch.json("run", "--kit", path, "--", "true", status=125)["error"]["code"] == code
        link.unlink()
    link.symlink_to("../home/real")
    assert hutch.run("run", "--kit", path, "--", "cat", "/home/agent/link").stdout == "inside"


def test_an_argument_stays_one_value(hutch, kit):
    path = kit("args: {v: {required: true}}\nenvironment:\n  variables:\n    V: ${{kit.args.v}}")
    value = '1.20"\nports: [${{ kit.args.v }}'
    result = hutch.run("run", "--kit", path, f"--kit-arg=tools.v={value}", "--", "printenv", "V")
    assert result.stdout == value + "\n"
    error = hutch.error("start", "--kit", path, "--kit-arg=v=1", "--kit-arg=w=1", status=2)
    assert '"w"' in error["message"]


def test_what_cannot_be_honoured_is_named_with_its_line(hutch, kit):
    for body, named in [
        ("permissions: {netwrok: {}}", '"netwrok"'),
        ("name: again", "already given on line 3"),
        ("requires: {agent: other}", '"requires"'),
        ("security: {privileged: true}", '"privileged"'),
        ("ports: [{container: 53, protocol: udp}]", '"protocol"'),
        ("volumes: [{path: /workspace/v, size: 1g}]", '"size"'),
        ("credentials: [{service: a, oauth: {}}]", '"oauth"'),
        ("setup: {install: [{command: [ls]}]}", '"command"'),
        ("setup: {startup: [{command: [ls], user: '7'}]}", '"user"'),
        ("setup: {files: [{path: /etc/tool}]}", "/etc/tool"),
        ("permissions: {network: {allow: ['a.test:80-443']}}", "80-443"),
        ("description: ${{ kit.args.nope }}", '"nope"'),
        ("args: {a: {required: true}}", '"a" is required'),
        ("args: {a: {default: x, enum: [y]}}", "one of y"),
        (r"args: {a: {default: 1x, pattern: '\d+'}}", "must match"),
    ]:
        message = hutch.error("start", "--kit", kit(body), status=2)["message"]
        assert "spec.yaml:4: " in message and named in message, body
    assert hutch.json("ls") == []


SLOW = "setup: {startup: [{command: [sh, -c, 'test -e ~/quick || exec sleep 300']}]}"


def interrupt_step(hutch, *args):
    process = hutch.popen(*args)
    wait_until(lambda: hutch.processes("sleep"), "the step")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) in (130, -signal.SIGINT)
    wait_until(lambda: not hutch.processes("sleep"), "the end of the step")


def test_ctrl_c_ends_a_step_and_deletes_no_earlier_work(hutch, kit):
    path = kit(SLOW)
    interrupt_step(hutch, "run", "--kit", path, "--", "true")
    interrupt_step(hutch, "start", "box", "--kit", path)
    assert hutch.json("ls") == []

    box = hutch.start("box", "--kit", kit(SLOW, {"home/quick": ""}))
    box.sh("rm ~/quick; echo work > note")
    hutch.run("stop", "box")
    interrupt_step(hutch, "start", "box")
    assert box.status()["state"] == "stopped"
    assert (box.folder / "local/workspace/note").read_text() == "work\n"


def test_a_kit_replaces_no_file_in_the_users_folder(hutch, kit, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    path = kit("", {"workspace/docs/a": "", "workspace/docs/b": "kit", "workspace/notes": "kit"})
    command = ["run", "--kit", path, "--mount", f"{project}:/workspace:rw", "--", "true"]
    for _ in range(2):
        hutch.run(*command)
    (project / "notes").write_text("own")
    error = hutch.error(*command, status=125)
    assert error["code"] == "already_exists" and f"{project}/notes" in error["message"]
    assert (project / "notes").read_text() == "own"


def test_a_restart_keeps_an_edit_in_the_users_folder(hutch, kit, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    paths = ["/workspace/p/edited", "/workspace/p/deleted", "/workspace/inside"]
    files = ", ".join(f"{{path: {path}, content: kit}}" for path in paths)
    path = kit(f"setup: {{files: [{files}]}}")
    box = hutch.start("box", "--kit", path, f"--mount={project}:p:rw")
    box.sh("printf own | tee p/edited inside; rm p/deleted")
    hutch.run("stop", "box")
    assert hutch.start("box").exec("cat", *paths).stdout == "ownkitkit"
