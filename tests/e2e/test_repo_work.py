"""What keeps a repository's sandbox, or a fork of one, from being deleted, and how it is saved."""

import re
import subprocess
from pathlib import Path

from harness import Sandbox
from harness.images import import_tiny
from harness.repos import SETUP, Agent, make_checkout, make_kit

NOTHING = {"files": 0, "stashes": 0, "commits": 0}
SAVE = 'save() { echo "$1" >"$1"; git add "$1"; git commit -qm "$1"; }; '


def follow(checkout, hint):
    """Runs the commands of a hint as a user would."""
    commands = re.findall("`(.*?)`", hint)
    assert commands and not hint.startswith("add --force")
    for command in commands:
        subprocess.run(
            command, shell=True, cwd=checkout.path, env=checkout.hutch.env, check=True, timeout=60
        )


def saved_in(hutch, number):
    return Path(hutch.env["HOME"], f"hutch-saved-{number}")


def test_files_that_git_status_does_not_show_are_named(hutch, checkout):
    checkout.commit({"build/.keep": ""})
    checkout.commit({".gitignore": ".env\nbuild/\ndata/\n*.d\n"})
    agent = Agent(checkout)
    top = agent.status["path"]
    restore = "git read-tree HEAD; git checkout -q ."
    for make, name, undo in [
        ("git update-index --assume-unchanged README; echo x >>README", f"{top}/README", restore),
        ("git update-index --skip-worktree README; echo x >>README", f"{top}/README", restore),
        ("git config core.fileMode false; chmod +x README", f"{top}/README", "chmod -x README"),
        (
            """printf '#!/bin/sh\\nprintf "t\\\\0"' >.git/m; chmod +x .git/m
            git config core.fsmonitor .git/m; git status; git status; echo x >>README
            test -z "$(git status -s)" """,
            f"{top}/README",
            f"git config --unset core.fsmonitor; {restore}",
        ),
        ("echo x >>README; git add README; git show HEAD:README >README", "README", restore),
        ("echo notes >>.git/info/exclude; touch notes", f"{top}/notes", "rm notes"),
        ("echo KEY=1 >.env", f"{top}/.env", "rm .env"),
        ("touch build/.env build/output", f"{top}/build/.env", "rm build/.env"),
        ("mkdir conf.d; touch conf.d/local main.d", f"{top}/conf.d/local", "rm -r conf.d"),
        ("mkdir -p new/data; touch 'new/data/a b'", f"{top}/new/data/a b", "rm -r new"),
        ("touch 'two\nlines'", f"{top}/two?", "rm two*"),
        ("git clone -q . ../second", "(/workspace/second)", "rm -rf ../second"),
        ("git clone -q . data", f"({top}/data)", "rm -rf data"),
        ("touch -d 2001-01-01 ../.plan", "/workspace/.plan", "rm ../.plan"),
        ("mkdir -m 0 ../closed", "/workspace/closed", "rmdir ../closed"),
        ("git worktree add -q /tmp/w; touch /tmp/w/.env", "/tmp/w/.env", "rm /tmp/w/.env"),
        ("touch ~/report.md", "/home/agent/report.md", "rm ~/report.md"),
    ]:
        agent.sh(make)
        error = checkout.error("remove")
        assert error["code"] == "denied" and "1 unsaved file " in error["message"], make
        assert name in error["message"], make
        agent.sh(undo)

    agent.sh("echo KEY=1 >.env; echo plan >'../$(plan)'")
    hutch.run("stop", agent.name)
    for error in (checkout.error(*SETUP, "--replace"), hutch.error("rm", agent.name)):
        assert f"{top}/.env" in error["message"]
    follow(checkout, error["hint"])
    saved = saved_in(hutch, 1) / "workspace"
    assert (saved / "widgets/.env").read_text() == "KEY=1\n" and (saved / "$(plan)").exists()

    agent.sh("echo KEY=2 >.env; touch ~/notes")
    follow(checkout, checkout.error("remove")["hint"])
    assert (saved / "widgets/.env").read_text() == "KEY=1\n"
    assert (saved_in(hutch, 2) / "workspace/widgets/.env").read_text() == "KEY=2\n"
    assert (saved_in(hutch, 3) / "notes").exists()


def test_what_can_be_made_again_is_no_cause(checkout, tmp_path):
    checkout.commit({".gitignore": "target/\nbuild\n*.o\nprogram\nenv3\n"})
    kit = make_kit(
        tmp_path / "notes",
        {"setup": {"files": [{"path": "/workspace/each-start", "content": "x"}]}},
        {"files/workspace/NOTES": "a", "files/home/tools/t": "b"},
    )
    agent = Agent(checkout, "--kit", kit, "--mount", f"{kit}:/workspace/mounted")
    agent.sh(
        """for folder in node_modules/a target/debug src/__pycache__ .venv/lib build env3 \\
            .pytest_cache ../node_modules ~/.cache/pip ~/.claude ~/go/pkg/mod; do
            mkdir -p $folder; touch $folder/file
        done
        touch src/main.o env3/pyvenv.cfg ~/.bash_history; cp /bin/true program
        git worktree add -q ../clean; git worktree add -q --detach .trees/inner
        git worktree add -q ~/at-home; mkdir ../empty"""
    )
    checkout.hutch.run("stop", agent.name)
    checkout.hutch.run("start", agent.name)
    assert checkout.json("status")["unfetched"] == NOTHING
    agent.sh("mkdir src/target; touch src/build.rs; echo b >../NOTES")
    message = checkout.error("remove")["message"]
    assert "2 unsaved files" in message and "build.rs" in message and "NOTES" in message
    agent.sh("rm src/build.rs; echo -n a >../NOTES")
    checkout.repo("remove")


def test_commits_on_no_branch_are_named_and_can_be_fetched(checkout):
    agent = Agent(checkout)
    for make in [
        "git switch -q --detach; save a; save b; git rev-parse HEAD; git checkout -q main",
        "git switch -qc gone; save c; git rev-parse HEAD; git switch -q main; git branch -qD gone",
        "save d; git rev-parse HEAD; git reset -q --hard HEAD^",
        "echo e >>README; git stash -q; git rev-parse stash",
        """git branch topic; save f; git switch -q --detach; save g; git rev-parse HEAD
        git rebase -q main topic; git switch -q main""",
        """git worktree add -q --detach /tmp/w; cd /tmp/w; save h; git rev-parse HEAD
        git switch -q --detach main; rm -r /tmp/w""",
        "git switch -q --detach; save i; git rev-parse HEAD; git switch -q --orphan empty",
    ]:
        commit = agent.sh(SAVE + make)
        error = checkout.error("remove")
        assert commit[:7] in error["message"], make
        follow(checkout, error["hint"])
        assert checkout.git("branch", "--contains", commit), make
        assert checkout.json("status")["unfetched"] == NOTHING, make
    checkout.repo("remove")


def test_an_annotated_tag_is_work(checkout):
    checkout.git("tag", "-a", "v1", "-m", "old")
    agent = Agent(checkout)
    tag = agent.sh("git tag -a v2 -m notes; git rev-parse v2")
    error = checkout.error("remove")
    assert error["message"].endswith("(tag v2)")
    follow(checkout, error["hint"])
    checkout.repo("remove")
    assert checkout.git("rev-parse", f"saved-{tag[:7]}") == tag


def test_the_way_to_save_needs_no_remote(checkout):
    agent = Agent(checkout)
    agent.sh(SAVE + "save a")
    checkout.git("remote", "remove", agent.remote)
    follow(checkout, checkout.error("remove")["hint"])
    checkout.repo("remove")
    assert checkout.git("log", "--all", "--format=%s", "--", "a") == "a"


def test_commits_that_were_rewritten_are_no_cause(checkout):
    agent = Agent(checkout)
    for make in [
        "save a; git commit -q --amend -m better",
        "git switch -qc t; save b; git switch -q main; save c; git switch -q t; git rebase -q main",
        "git switch -q main; git merge -q t; git branch -qd t",
        "save d; save e; GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2",
        "save f; save g; git reset -q --soft HEAD~2; git commit -qm both",
        """git switch -q --detach HEAD^; save h; git rebase -q main; git switch -qc kept
        git switch -q main""",
        """git switch -qc u HEAD^; save i; echo other >f; git add f; git commit -qm conflict
        git rebase -q main >/dev/null 2>&1 || git rebase --abort""",
    ]:
        agent.sh(SAVE + make)
        checkout.git("fetch", agent.remote)
        assert checkout.json("status")["unfetched"] == NOTHING, make
    checkout.repo("remove")


def test_work_in_a_submodule(hutch, checkout, tmp_path):
    library = make_checkout(hutch, tmp_path, name="library")
    library.commit({".gitignore": ".env\n"})
    checkout.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.path, "lib")
    checkout.commit({})
    agent = Agent(checkout)
    agent.sh("git config submodule.lib.ignore all; touch lib/.env")
    assert "lib/.env" in checkout.error("remove")["message"]
    commit = agent.sh(
        f"""{SAVE} cd lib; rm .env; save a; git rev-parse HEAD; git checkout -q HEAD^
        cd ..; git submodule -q absorbgitdirs; git submodule -q deinit lib"""
    )
    error = checkout.error("remove")
    assert commit[:7] in error["message"]
    follow(checkout, error["hint"])
    checkout.git(f"--git-dir={saved_in(hutch, 1)}/lib", "--work-tree=.", "cat-file", "-e", commit)


def test_a_fork_is_checked_too_and_after_its_original_has_gone(hutch, checkout):
    agent = Agent(checkout)
    for source, name in [(agent.name, "idle"), (agent.name, "first"), ("first", "second")]:
        hutch.run("fork", source, name)
    hutch.run("rm", "idle")
    for name in ("first", "second"):
        script = f"{SAVE} cd widgets; save {name}; git switch -qd; save b; git rev-parse HEAD"
        commit = Sandbox(hutch, name).sh(script).strip()
        hutch.run("stop", name)
        error = hutch.error("rm", name)
        assert "2 commits" in error["message"] and commit[:7] in error["message"]
        follow(checkout, error["hint"])
        assert checkout.git("show", f"sandbox-{name}/main:{name}") == name
        hutch.run("rm", name, cwd=checkout.path)
        checkout.repo("remove", status=None)
    assert hutch.json("ls") == []


def test_direct_mode_counts_what_only_the_sandbox_has(hutch, checkout):
    agent = Agent(checkout, "--direct")
    agent.sh("touch on-the-host; git worktree add -q /workspace/w; touch /workspace/w/new ~/notes")
    message = checkout.error("remove")["message"]
    assert "(/workspace/w/new, /home/agent/notes)" in message
    agent.sh("rm /workspace/w/new ~/notes")
    checkout.repo("remove")

    import_tiny(hutch)
    agent = Agent(checkout, "--direct", "--template", "tiny")
    agent.box.exec("sh", "-c", "mkdir /srv; touch -d 2099-01-01 /srv/a", flags=["--user", "root"])
    assert "(/srv/a)" in hutch.error("rm", agent.name)["message"]
