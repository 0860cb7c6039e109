"""The files of a repository sandbox: the clone, fetching both ways, mounts, and lost work."""

from pathlib import Path

from harness.images import import_tiny
from harness.repos import COMMIT, SETUP, Agent, make_checkout


def test_only_reachable_history_enters_a_clone(checkout):
    checkout.git("remote", "set-url", "origin", "https://me:s3cret@github.com/Acme/Widgets")
    checkout.git("config", "uploadpack.allowAnySHA1InWant", "true")
    checkout.git("config", "user.name", "-O'Neil $(id)")
    checkout.git("tag", "v1")
    checkout.git("switch", "--quiet", "-c", "topic")
    head = checkout.commit({".gitignore": ".env\n"})
    (checkout.path / ".env").write_text("s3cret")
    (checkout.path / ".git/hooks/pre-commit").write_text("# s3cret")
    (checkout.path / "README").write_text("s3cret stashed")
    checkout.git("stash", "--all")
    (checkout.path / ".env").write_text("s3cret")
    checkout.git("repack", "-adq")
    dangling = checkout.git("hash-object", "-w", ".env")
    hidden = [dangling, checkout.git("rev-parse", "stash")]

    agent = Agent(checkout, "--net", "none")
    assert agent.sh(
        "git rev-parse HEAD; git branch --show-current; git tag; cat README"
    ).split() == [*(head, "topic", "v1", "hello")]
    assert agent.sh("git remote get-url origin") == "https://github.com/Acme/Widgets.git"
    assert agent.sh("git ls-remote host | cut -f2").split() == [
        *("HEAD", "refs/heads/main", "refs/heads/topic", "refs/tags/v1")
    ]
    for name in hidden:
        agent.sh(f"git fetch host {name}", status=1)
        request = f"0032want {name}\n0000"
        assert "not our ref" in agent.sh(
            "/.hutch/hutch-guest bridge git", input=request, status=128
        )
    # Git would send the stash's parents, which hold the index and the untracked files.
    request = f"0032want {head}\n0035shallow {hidden[1]}\n0016deepen 2147483647\n00000009done\n"
    refusal = agent.sh(
        "/.hutch/hutch-guest bridge git 2>&1 >/tmp/answer", input=request, status=128
    )
    assert "gives only" in refusal and "PACK" not in agent.sh("tr -cd A-Z </tmp/answer")
    agent.sh("git fsck --strict; git fetch -q --depth=1 host; git fetch -q --unshallow host")
    assert not (agent.box.folder / "pack").exists()
    assert "s3cret" not in agent.sh("git cat-file --batch-all-objects --batch | tr -cd a-z0-9")
    agent.sh("grep -r s3cret /workspace ~", status=1)
    assert (
        agent.sh(f"{COMMIT}; git log -1 --format='%an <%ae>'") == "-O'Neil $(id) <test@example.com>"
    )

    newer = checkout.commit({"new": "x"})
    assert agent.sh("git fetch --quiet host; git rev-parse host/topic") == newer


def test_fetching_runs_nothing_of_the_agents_on_the_host(hutch, checkout, tmp_path):
    checkout.git("config", "fetch.prune", "true")
    checkout.git("config", "fetch.pruneTags", "true")
    agent = Agent(checkout)
    checkout.git("tag", "mine")
    marker = tmp_path / "ran"
    head = agent.sh(
        f"""{COMMIT}; git tag theirs; echo '* filter=x diff=x' >.git/info/attributes
        for key in core.fsmonitor filter.x.clean diff.external core.alternateRefsCommand; do
            git config $key 'touch {marker} 2>/dev/null; cat'
        done
        git config core.fsmonitor 'touch {marker}; false'; git rev-parse HEAD"""
    )
    assert checkout.json("status")["unfetched"] == {"files": 0, "stashes": 0, "commits": 1}
    hutch.run("stop", agent.name)
    assert checkout.json("status")["unfetched"] is None
    checkout.git("config", "remote.origin.skipFetchAll", "true")
    checkout.git("fetch", "--all")
    assert checkout.json("status")["state"] == "stopped"

    checkout.git("fetch", agent.remote)
    assert checkout.git("rev-parse", f"{agent.remote}/main") == head
    assert checkout.git("tag") == "mine"
    checkout.git("init", "--quiet", "--bare", agent.name)
    assert "git fetch host" in checkout.git("push", agent.remote, "main", status=128)
    assert "refs/hutch/main-" in checkout.repo("remove").stderr
    assert checkout.git("remote") == "origin" and not marker.exists()
    assert (
        checkout.git("for-each-ref", "--format=%(objectname)", "refs/hutch", "refs/remotes") == head
    )


def test_work_is_not_lost_unless_forced(hutch, checkout):
    agent = Agent(checkout)
    for make, words, undo in [
        ("echo x >>README", "1 unsaved file", ""),
        ("git stash -q", "1 stash", "git stash drop"),
        ("git config status.showUntrackedFiles no; touch a b", "2 unsaved files", "rm a b"),
        ("git worktree add -q ../w; touch ../w/a", "1 unsaved file", "rm ../w/a"),
        (
            f"git switch -q --detach; {COMMIT}",
            "1 commit",
            "git switch -qc side; git switch -q main",
        ),
        ("mv .git/HEAD .git/hidden", "cannot tell", "mv .git/hidden .git/HEAD"),
    ]:
        agent.sh(make)
        assert words in checkout.error("remove")["message"], make
        agent.sh(undo)
    checkout.setup()
    assert f"1 commit (git fetch {agent.remote})" in checkout.repo("status").stdout

    hutch.run("stop", agent.name)
    for error in (checkout.error(*SETUP, "--replace"), hutch.error("rm", agent.name)):
        assert "1 commit" in error["message"] and "--force" in error["hint"]
    assert checkout.json("status")["state"] == "stopped"
    checkout.git("fetch", agent.remote, "side")
    checkout.git("update-ref", "-d", f"refs/remotes/{agent.remote}/side")
    assert "1 commit" in checkout.error("remove")["message"]
    (Path(hutch.env["HUTCH_HOME"]) / f"repos/{agent.name}.json").unlink()
    assert "cannot tell" in checkout.error(*SETUP, "--replace")["message"]
    assert "--force" in hutch.error("rm", agent.name)["hint"]
    checkout.setup("--replace", "--force")
    assert agent.sh("git branch --format='%(refname:short)'") == "main"
    hutch.run("rm", agent.name)


def test_a_detached_worktree_of_a_shallow_clone(checkout):
    checkout.commit({"README": "second\n"})
    checkout.git("clone", "--quiet", "--depth=1", f"file://{checkout.path}", "../it's shallow")
    shallow = checkout.at("../it's shallow")
    shallow.git("remote", "set-url", "origin", "git@github.com:acme/widgets")
    shallow.git("worktree", "add", "--quiet", "--detach", "../linked")
    linked = checkout.at("../linked")
    head = linked.commit({"README": "third\n"})
    agent = Agent(linked)
    assert agent.sh("git rev-parse HEAD; git rev-list --count HEAD; cat README").split() == [
        head,
        "2",
        "third",
    ]
    assert linked.json("status")["unfetched"] == {"files": 0, "stashes": 0, "commits": 0}

    shallow.git("worktree", "remove", "../linked")
    work = agent.sh(f"git fetch -q host; git switch -qc work; {COMMIT}; git rev-parse HEAD")
    shallow.git("fetch", agent.remote)
    assert shallow.git("rev-parse", f"{agent.remote}/work") == work


def test_submodules_come_from_the_host(hutch, checkout, tmp_path):
    def add(parent, child, path):
        parent.git(
            "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", child.path, path
        )
        parent.commit({})

    library, inner = (make_checkout(hutch, tmp_path, name=name) for name in ("library", "inner"))
    add(library, inner, "inner")
    add(checkout, library, "third party/lib")
    add(checkout, inner, "unused")
    checkout.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    checkout.git("submodule", "deinit", "unused")
    checkout.at("third party/lib").commit({"README": "not recorded\n"})

    agent = Agent(checkout, "--net", "none")
    assert (
        agent.sh("ls unused; git status -s; cd third*/lib; cat README inner/README")
        == "hello\nhello"
    )
    assert agent.sh("git -C third*/lib remote get-url origin") == str(library.path)
    assert checkout.json("status")["unfetched"] == {"files": 0, "stashes": 0, "commits": 0}
    agent.sh(f"cd third*/lib/inner; git switch -qc work; {COMMIT}; git switch -q --detach HEAD^")
    agent.sh("git -C third*/lib/inner tag v2 work")
    assert "1 commit" in checkout.error("remove")["message"]

    checkout.git("update-index", "--cacheinfo", f"160000,{'1' * 40},third party/lib")
    checkout.git("commit", "-m", "Point at nothing")
    assert "third party/lib" in checkout.error(*SETUP, "--replace", "--force")["message"]


def test_what_cannot_be_cloned_is_named(hutch, checkout):
    def refused(words, *options):
        assert words in checkout.error(*SETUP, *options)["message"]
        assert hutch.json("ls") == [] and checkout.git("remote") == "origin"

    import_tiny(hutch)
    refused("no git", "--template", "tiny")
    checkout.commit({".gitattributes": "*.bin filter=lfs\n", "big.bin": ""})
    refused("LFS (big.bin)")
    checkout.git("symbolic-ref", "HEAD", "refs/heads/unborn")
    refused("no commits")
    checkout.git("config", "remote.origin.promisor", "true")
    refused("partial clone")


def test_direct_mode_mounts_the_worktrees_that_there_are(hutch, checkout, tmp_path):
    checkout.git("worktree", "add", "--quiet", "../linked")
    linked = checkout.at("../linked")
    assert "can write .git" in linked.repo(*SETUP, "--direct").stderr
    agent = Agent(linked)
    agent.sh(f"echo x >new; git add new; {COMMIT}; touch {checkout.path}/also")
    assert checkout.git("log", "-1", "--format=%an: %s", "linked") == "Test User: Work"
    assert (linked.path / "new").exists() and (checkout.path / "also").exists()
    checkout.git("worktree", "add", "--quiet", "../later")
    later = checkout.at("../later")
    assert "not mounted" in later.error(*SETUP)["message"]

    marker, private = tmp_path / "ran", tmp_path / "home"
    agent.sh(
        f"""cd {checkout.path}; echo '* filter=x' >.git/info/attributes
        cp -r .git/worktrees/linked .git/worktrees/forged
        echo {private}/.git >.git/worktrees/forged/gitdir
        for key in core.fsmonitor filter.x.clean diff.external core.pager; do
            git config $key 'touch {marker}; false'
        done"""
    )
    agent.sh(f"mkdir bin; printf '#!/bin/sh\\n: >{marker}' >bin/git; chmod +x bin/git")
    (tmp_path / "alias").symlink_to(linked.path)
    planted = {"PATH": f"bin:{linked.path}/bin:{tmp_path}/alias/bin:{hutch.env['PATH']}"}
    assert linked.json("status", env=planted)["mode"] == "direct"
    assert "not mounted" in later.repo("run", "--", "-c", "true", status=125).stderr
    later.setup("--direct", "--replace")
    agent.sh(f"test -e {later.path}/README; test ! -e {private}/.gitconfig")
    agent.sh(f"git config core.worktree {tmp_path}")
    assert "core.worktree" in checkout.error(*SETUP, "--direct", "--replace")["hint"]
    other = make_checkout(hutch, tmp_path, name="other")
    agent.sh(f"git config core.worktree {other.path}")
    assert "core.worktree" in checkout.error(*SETUP, "--clone", "--replace")["hint"]
    checkout.repo("remove")
    assert not marker.exists() and (linked.path / "new").exists()
