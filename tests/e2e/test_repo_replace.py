"""`hutch repo setup --replace`: it is all or nothing, and keeps what the user did not name."""

import json
import os
import shutil
import signal

import pytest

from harness import wait_until
from harness.images import import_tiny
from harness.repos import COMMIT, Agent, make_checkout, make_kit
from harness.small_disk import small_disk

REPLACE = ["setup", "--replace", "--no-token"]
TOKEN = "github_pat_" + "a" * 82
OTHER_DEFAULTS = {"HUTCH_AGENT": "opencode", "HUTCH_MODE": "direct", "HUTCH_TEMPLATE": "absent"}


def install(command):
    return {"setup": {"install": [{"command": command, "user": "1000"}]}}


def config_of(agent):
    config = json.loads((agent.box.folder / "sandbox.json").read_text())
    del config["created"], config["created_ms"]
    return config


def stored(checkout, agent):
    """All that the host has of the sandbox."""
    home = checkout.hutch.home
    files = [*home.glob("repos/*"), *home.glob("secrets/**/*.json"), checkout.path / ".git/config"]
    files += [agent.box.folder / "sandbox.json", agent.box.folder / "bridges.json"]
    folders = sorted([*home.glob("sandboxes/*"), *home.glob("artifacts/*")])
    return {path: path.read_bytes() for path in files}, folders


@pytest.fixture
def working(checkout):
    """A sandbox with a token, a login and a file that tells it from its replacement."""
    agent = Agent(checkout, "--allow", "example.com")
    checkout.repo("token", input=TOKEN)
    agent.sh("echo me >~/.login; touch .git/old")
    return agent


def check_untouched(checkout, agent, before):
    assert stored(checkout, agent) == before
    assert agent.sh("test -e .git/old; cat ~/.login") == "me"
    checkout.git("fetch", agent.remote)
    checkout.repo("run", "--", "-c", "test -e .git/old")


def test_a_failure_leaves_the_old_sandbox_as_it_was(hutch, checkout, working, tmp_path):
    import_tiny(hutch)
    failing = make_kit(tmp_path / "failing", install("echo broken; false"))
    once = {"setup": {"startup": [{"command": ["mkdir", "/workspace/once"]}]}}
    before = stored(checkout, working)
    job = working.sh("sleep 1000 >/dev/null 2>&1 & echo $!")
    for options, words, runs_on in [
        (["--template", "tiny"], "no git", True),
        (["--kit", failing], "broken", True),
        (["--direct", "--kit", make_kit(tmp_path / "second-start", once)], "once", False),
    ]:
        error = checkout.error("setup", "--replace", *options, input=TOKEN.replace("aaa", "bbb"))
        assert words in error["message"]
        check_untouched(checkout, working, before)
        if runs_on:
            working.sh(f"kill -0 {job}")

    working.sh("mkdir -m 0 ~/.closed")
    assert ".closed" in checkout.error(*REPLACE)["message"]
    check_untouched(checkout, working, before)


def test_a_full_disk_leaves_the_old_sandbox_as_it_was(tmp_path):
    with small_disk(tmp_path, size="16m") as disk:
        wrapper = disk.hutch.program  # it enters the disk's namespace at the root
        wrapper.write_text(wrapper.read_text().replace("credentials", 'credentials env -C "$PWD"'))
        checkout = make_checkout(disk.hutch, tmp_path)
        agent = Agent(checkout)
        agent.sh("touch .git/old; head -c 9M /dev/zero >~/.large")
        for make_short in (lambda: None, disk.fill):  # of room for the home, then for anything
            make_short()
            assert "No space left" in checkout.error(*REPLACE)["message"]
            checkout.repo("run", "--", "-c", "test -e .git/old -a -s ~/.large")
            assert len(disk.hutch.json("ls")) == 1
        checkout.repo("remove")


@pytest.fixture
def held(hutch, checkout, working, tmp_path):
    """Starts a replacement, whose kit waits at its Nth start until the file `go` appears."""
    gate = tmp_path / "gate"
    gate.mkdir()

    def start(count):
        wait = f"until [ $(wc -l <n) != {count} -o -e go ]; do sleep .02; done"
        command = ["sh", "-c", f"cd /mnt/gate; echo >>n; {wait}"]
        kit = make_kit(tmp_path / "waits", {"setup": {"startup": [{"command": command}]}})
        options = ["--kit", kit, "--mount", f"{gate}:/mnt/gate:rw"]
        process = hutch.popen("repo", *REPLACE, *options, cwd=checkout.path, start_new_session=True)
        starts = gate / "n"
        wait_until(lambda: starts.exists() and len(starts.read_text()) == count, "the kit")
        return process

    start.release = (gate / "go").touch
    return start


def await_settled(hutch):
    wait_until(lambda: not list(hutch.home.glob("repos/*.lock")), "the clearing up")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_leaves_the_old_sandbox_as_it_was(hutch, checkout, working, held, number):
    before = stored(checkout, working)
    process = held(1)
    checkout.repo("run", "--", "-c", "test -e .git/old")
    os.killpg(process.pid, number)
    assert process.wait(30) == -number
    await_settled(hutch)
    check_untouched(checkout, working, before)


@pytest.mark.parametrize("swapped", [False, True])
def test_the_next_command_settles_after_a_power_cut(hutch, checkout, working, held, swapped):
    before = stored(checkout, working)
    process = held(2 if swapped else 1)
    for pid in {guard.pid for guard in hutch.processes("hutch")} - {process.pid}:
        os.kill(pid, signal.SIGKILL)
    process.kill()
    process.wait(30)
    held.release()
    assert len(hutch.json("ls")) == 2
    status = checkout.json("status")
    if swapped:
        assert len(status["kits"]) == len(hutch.json("ls")) == 1 and status["secrets"] == ["github"]
        checkout.repo("run", "--", "-c", "test ! -e .git/old -a -e ~/.login -a -d /mnt/gate")
    else:
        check_untouched(checkout, working, before)


@pytest.mark.parametrize("meanwhile", ["commit", "rule"])
def test_what_changes_during_the_build_is_not_lost(hutch, working, held, meanwhile):
    process = held(1)
    if meanwhile == "commit":
        working.sh(COMMIT)
    else:
        hutch.run("net", "deny", working.name, "example.com")
    held.release()
    assert meanwhile in process.communicate(timeout=60)[1].decode() and process.returncode == 1
    working.sh("test -e .git/old")


def test_what_is_not_named_stays(hutch, checkout, tmp_path):
    for name in ("anthropic", "openai", "gemini", "github"):
        hutch.run("secret", "set", name, input="value-of-" + name)
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / name).touch()
    spec = install('echo "$ANTHROPIC_API_KEY" >/workspace/installed')
    spec["permissions"] = {"network": {"allow": ["kit.example"], "deny": ["bad.example"]}}
    kit = make_kit(tmp_path / "tools", spec)
    agent = Agent(checkout, "--agent", "claude", "--allow", "a.example", "--kit", kit,
                  "--secret", "github", "-e", "A=1", "--ttl", "1h", "--host-port", "9",
                  "--mount", f"{tmp_path}/one:/home/agent/.config/one")  # fmt: skip
    hutch.run("net", "allow", agent.name, "b.example")
    hutch.run("net", "deny", agent.name, "c.example")
    hutch.run("net", "rm", agent.name, "a.example")
    agent.sh("echo me >~/.config/login; chmod 600 ~/.config/login; ln -s .config/login ~/link")
    placeholder, before = agent.sh("cat ../installed"), config_of(agent)
    artifacts = agent.box.status()["artifacts_dir"]
    shutil.rmtree(kit)

    assert checkout.json("setup", "--no-token", env=OTHER_DEFAULTS)["agent"] == "claude"
    status = checkout.json(*REPLACE, "--mount", f"{tmp_path}/two:/mnt/two", env=OTHER_DEFAULTS)
    assert status == agent.status
    after = config_of(agent)
    assert after["mounts"].pop()["target"] == "/mnt/two" and after == before
    assert agent.sh("cat ~/link ../installed; stat -c %a ~/.config/login; ls /mnt/two").split() == [
        *("me", placeholder, "600", "two")
    ]
    assert agent.sh('echo "$ANTHROPIC_API_KEY $HUTCH_SANDBOX"; hostname').split() == [
        *(placeholder, agent.name, agent.name)
    ]
    assert agent.box.status()["artifacts_dir"] == artifacts and os.path.isdir(artifacts)

    status = checkout.json(*REPLACE, "--agent", "codex", "--allow", "d.example", "-e", "B=2")
    assert sorted(status["secrets"]) == ["github", "openai"] and agent.sh("echo $A$B") == "12"
    assert config_of(agent)["network"]["allow"] == ["kit.example", "b.example", "d.example"]

    for text in ("env=C", "memory", "net", "colour", "kit=other", "aws-profile"):
        assert "--unset" in checkout.error(*REPLACE, "--unset", text)["message"]
    dropped = ["kit=tools", "allow=B.example", "secret=github", "env=A", "ttl", "host-port=9"]
    dropped += [f"mount={tmp_path}/one", "home"]
    status = checkout.json(*REPLACE, *(f"--unset={text}" for text in dropped))
    config = config_of(agent)
    network = config["network"]
    assert (status["kits"], status["secrets"], config["env"]) == ([], ["openai"], {"B": "2"})
    assert (network["mode"], network["allow"]) == ("allowlist", ["d.example"])
    assert (network["deny"], network["host_ports"]) == (["bad.example", "c.example"], [])
    assert len(config["mounts"]) == 1 and "ttl_ms" not in config
    agent.sh("test ! -e ~/.config -a ! -e ../installed")


def test_the_home_meets_new_kits_and_mounts(checkout, tmp_path):
    def settings(text):
        files = {f"files/home/.{name}": text for name in ("edited", "untouched")}
        return make_kit(tmp_path / "settings", {}, files)

    later = make_kit(tmp_path / "later", install("cp ~/.untouched /workspace/seen"))
    agent = Agent(checkout, "--kit", settings("1"), "--kit", later)
    agent.sh("echo mine >~/.edited; mkdir ~/data; touch ~/data/notes")
    for version in ("2", "3"):
        assert len(checkout.json(*REPLACE, "--kit", settings(version))["kits"]) == 2
        assert agent.sh("cat ~/.edited ~/.untouched ../seen") == f"mine\n{version * 2}"
    for options in (["--mount", f"{later}:/home/agent/data"], ["--unset", "home"]):
        assert "/home/agent/data" in checkout.error(*REPLACE, *options)["message"]
    agent.sh("test -e ~/data/notes")


def test_the_mode_and_the_template_can_change_around_the_home(hutch, checkout, working):
    head = working.sh(f"{COMMIT}; git rev-parse HEAD")
    checkout.git("fetch", working.remote)
    import_tiny(hutch)
    checkout.json(*REPLACE, "--direct", "--template", "tiny")
    assert checkout.git("remote") == "origin" and checkout.git("for-each-ref", "--contains", head)
    checkout.repo("run", "--", "-c", "test -e ~/.login -a -e /bin/busybox; touch seen")
    assert (checkout.path / "seen").exists()

    status = checkout.json(*REPLACE, "--clone", "--stock-template")
    assert status["secrets"] == ["github"] and working.box.status()["mounts"] == []
    assert working.sh("cat ~/.login") == "me"
    checkout.git("fetch", working.remote)


def test_fetched_commits_outlast_the_next_sandbox(hutch, checkout):
    agent = Agent(checkout)
    for number, renew in enumerate([["repo", *REPLACE], ["rm", agent.name]]):
        head = agent.sh(f"{COMMIT}{number}; git rev-parse HEAD")
        checkout.git("fetch", agent.remote)
        hutch.run(*renew, cwd=checkout.path)
        checkout.setup()
        checkout.git("fetch", agent.remote)
        assert checkout.git("for-each-ref", "--contains", head)


def test_a_checkout_that_has_moved_keeps_the_home_and_the_token(checkout, working):
    moved = checkout.at(checkout.path.rename(checkout.path.with_name("moved")))
    assert "--replace" in moved.error("status")["hint"]
    status = moved.json(*REPLACE)
    assert (status["root"], status["secrets"]) == (str(moved.path), ["github"])
    assert working.sh("git fetch -q host; cat ~/.login") == "me"


def test_the_network_is_not_opened_unasked(hutch, checkout):
    agent = Agent(checkout, "--agent", "claude", "--allow", "old.example")
    checkout.json(*REPLACE, "--net", "none")
    assert "--net none" in checkout.error(*REPLACE, "--allow", "a.example", status=2)["message"]
    assert config_of(agent)["network"]["mode"] == "none"

    hutch.run("rm", agent.name)
    assert "restricted" in checkout.error("setup", "--no-token", status=2)["message"]
    assert hutch.json("ls") == []
    status = checkout.json("setup", "--no-token", "--allow", "a.example", env={"HUTCH_AGENT": ""})
    assert status["agent"] == "claude" and config_of(agent)["network"]["allow"] == ["a.example"]


def test_a_stored_kit_replaces_no_file_of_the_users(checkout, tmp_path):
    notes = tmp_path / "data/notes"
    notes.parent.mkdir()
    kit = make_kit(tmp_path / "tools", {}, {"files/workspace/data/notes": "kit"})
    Agent(checkout, "--kit", kit, "--mount", f"{notes.parent}:data:rw")
    checkout.json(*REPLACE)
    notes.write_text("own")
    assert str(notes) in checkout.error(*REPLACE)["message"]
    assert notes.read_text() == "own"
