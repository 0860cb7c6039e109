"""What a killed writer or a full disk does to the state folder. tests/soak looks for more."""

import fcntl
import os
import resource
import signal
import subprocess

import pytest

from harness.images import import_tiny
from harness.server import Server


def drafts(hutch):
    return list(hutch.home.glob("**/*.tmp"))


def kill_while_writing(hutch, *args, **options):
    def allow_ten_bytes():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    hutch.run(*args, preexec_fn=allow_ten_bytes, status=-signal.SIGXFSZ, **options)
    assert len(drafts(hutch)) == 1


@pytest.mark.parametrize("scope", [[], ["--sandbox", "box"]])
@pytest.mark.parametrize("later", ["ls", "rm", "set"])
def test_a_secret_does_not_live_on_in_a_draft(hutch, scope, later):
    hutch.run("secret", "set", "github", *scope, input="first")
    kill_while_writing(hutch, "secret", "set", "github", *scope, input="second")
    hutch.run("secret", later, *([] if later == "ls" else ["github", *scope]), input="third")
    assert drafts(hutch) == []


@pytest.mark.parametrize("later", [["ls"], ["net", "deny", "box", "other.test"]])
def test_a_killed_change_of_rules_leaves_the_old_ones_and_no_draft(hutch, sandbox, later):
    hutch.run("stop", "box")
    kill_while_writing(hutch, "net", "allow", "box", "site.test")
    hutch.run(*later)
    assert drafts(hutch) == []
    assert hutch.json("net", "ls", "box")["allow"] == []


def test_a_draft_stays_for_as_long_as_its_writer_lives(hutch):
    hutch.run("image", "ls")
    with open(hutch.home / "images/names/tiny.json.1.tmp", "w") as draft:
        fcntl.flock(draft, fcntl.LOCK_EX)
        hutch.run("image", "ls")
        assert len(drafts(hutch)) == 1
    hutch.run("image", "ls")
    assert drafts(hutch) == []


def test_the_users_own_files_are_not_taken_for_drafts(hutch):
    (hutch.home / "secrets").mkdir(parents=True)
    names = ["notes.tmp", "taxes.2024.tmp", "api-key.old.tmp", "secrets/v1.tmp"]
    for name in [*names, "api-key.7.tmp"]:
        (hutch.home / name).touch()
    hutch.run("secret", "ls")
    with Server(hutch, env={"HUTCH_API_KEY": ""}):
        assert set(drafts(hutch)) == {hutch.home / name for name in names}


def test_a_sandbox_inherits_nothing_from_an_interrupted_rm(hutch, sandbox):
    hutch.run("stop", "box")
    (sandbox.folder / "sandbox.json").unlink()
    remains = [sandbox.folder / name for name in ("downloads.json", "kubernetes.json")]
    for file in remains:
        file.write_text('{"version": 1}')
    hutch.start("box")
    assert not any(file.exists() for file in remains)


@pytest.fixture
def leave_inodes(hutch):
    """Puts the state folder on a tmpfs, and gives a function that sets its free inodes."""

    def leave(room):
        use = os.statvfs(hutch.home)
        option = f"remount,nr_inodes={use.f_files - use.f_ffree + room}"
        subprocess.run(["mount", "-o", option, hutch.home], check=True)

    hutch.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", hutch.home], check=True)
    yield leave
    hutch.run("rm", "box", "--force")
    subprocess.run(["umount", "--lazy", hutch.home], check=True)


@pytest.mark.root
def test_images_can_be_listed_exported_and_removed_on_a_full_disk(hutch, leave_inodes):
    import_tiny(hutch)
    leave_inodes(0)
    assert [image["name"] for image in hutch.json("image", "ls")] == ["tiny"]
    assert hutch.run("image", "export", "tiny", "-").stdout_bytes
    hutch.run("image", "rm", "tiny")
    assert list(hutch.home.glob("images/blobs/*")) == []


@pytest.mark.root
def test_a_start_on_an_image_names_a_full_disk_at_whichever_step(hutch, leave_inodes):
    import_tiny(hutch)
    for room in range(100):
        leave_inodes(room)
        result = hutch.run("start", "box", "--template", "tiny", status=None)
        if result.returncode == 0:
            break
        assert "No space left on device" in result.stderr, room
    assert result.returncode == 0 and room > 0
