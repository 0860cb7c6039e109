"""`cp`: files and trees, in and out."""

import contextlib
import filecmp
import os
import random
import stat
import subprocess

import pytest

from harness import Terminal, wait_until

MIB = 1024 * 1024
ODD_NAMES = [
    "日本語 🐇",
    "two  words ",
    "'single' \"double\"",
    "100%s%n",
    "a\nb",
    "-rf",
    "a:b",
    "*",
]


def describe(root):
    """Maps each path in a tree to its mode and its content or link target."""

    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None

    return {
        str(path.relative_to(root)): (stat.filemode(path.lstat().st_mode), content(path))
        for path in root.rglob("*")
    }


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    (root / "empty").mkdir(parents=True)
    (root / "private").mkdir(mode=0o700)
    (root / "private/key").write_bytes(b"\0\xff")
    (root / "private/key").chmod(0o600)
    (root / "script").write_text("#!/bin/sh\necho ran\n")
    (root / "script").chmod(0o755)
    (root / ".nothing").touch()
    (root / "link").symlink_to("script")
    (root / "dangling").symlink_to("no/such/file")
    (root / "sealed").mkdir()
    (root / "sealed/file").write_text("in a read-only folder")
    (root / "sealed").chmod(0o555)
    return root


@pytest.fixture
def outside(tmp_path):
    """A host folder that no copy may touch."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "secret").write_text("host secret")
    before = describe(folder)
    yield folder
    assert describe(folder) == before


def test_a_file_goes_in_and_out_by_relative_paths(hutch, sandbox, tmp_path):
    (tmp_path / "note").write_text("hello")
    assert hutch.run("cp", "note", sandbox.path("renamed"), cwd=tmp_path).stderr == ""
    assert sandbox.sh("cat /workspace/renamed") == "hello"
    hutch.run("cp", sandbox.path("renamed"), "back", cwd=tmp_path)
    assert (tmp_path / "back").read_text() == "hello"


def test_a_file_copied_to_a_folder_keeps_its_name(hutch, sandbox, tmp_path):
    (tmp_path / "note").write_text("hello")
    (tmp_path / "folder").mkdir()
    hutch.run("cp", tmp_path / "note", sandbox.path("/tmp"))
    hutch.run("cp", sandbox.path("/tmp/note"), tmp_path / "folder")
    assert (tmp_path / "folder/note").read_text() == "hello"


def test_a_shorter_file_replaces_a_longer_one(hutch, sandbox, tmp_path):
    (tmp_path / "short").write_text("new")
    (tmp_path / "long").write_text("old and long")
    sandbox.sh("echo old and long >file")
    hutch.run("cp", tmp_path / "short", sandbox.path("file"))
    hutch.run("cp", sandbox.path("file"), tmp_path / "long")
    assert (tmp_path / "long").read_text() == "new"


def test_odd_names_are_written_listed_and_fetched(hutch, sandbox, tmp_path):
    for name in ODD_NAMES:
        (tmp_path / name).write_text(name)
        hutch.run("cp", tmp_path / name, sandbox.path(name))
        hutch.run("cp", sandbox.path(name), tmp_path / "fetched")
        assert (tmp_path / "fetched").read_text() == name
    listed = sandbox.sh(r"find . -mindepth 1 -printf '%P\0'").split("\0")[:-1]
    assert sorted(listed) == sorted(ODD_NAMES)


def test_missing_parents_are_made(hutch, sandbox, tmp_path):
    (tmp_path / "note").write_text("hello")
    hutch.run("cp", tmp_path / "note", sandbox.path("a/b/note"))
    hutch.run("cp", sandbox.path("a/b/note"), tmp_path / "c/d/note")
    assert (tmp_path / "c/d/note").read_text() == "hello"


def check_round_trip(hutch, sandbox, tree):
    hutch.run("cp", tree, sandbox.path("copy"))
    assert sandbox.sh("copy/link") == "ran\n"
    assert sandbox.sh(r"find copy -printf '%u:%g\n' | sort -u") == "agent:agent\n"
    back = tree.with_name("back")
    hutch.run("cp", sandbox.path("copy"), back)
    assert describe(back) == describe(tree)
    assert {path.lstat().st_uid for path in back.rglob("*")} == {os.getuid()}


def test_a_tree_comes_back_the_same(hutch, sandbox, tree):
    check_round_trip(hutch, sandbox, tree)


@pytest.mark.root
def test_a_tree_comes_back_the_same_for_root(hutch, sandbox, tree):
    check_round_trip(hutch, sandbox, tree)


def test_a_tree_with_odd_and_many_names_comes_back_the_same(hutch, sandbox, tree):
    for name in [*ODD_NAMES, os.fsdecode(b"caf\xe9"), "n" * 255, *map(str, range(1500))]:
        (tree / name).write_bytes(os.fsencode(name))
    check_round_trip(hutch, sandbox, tree)


def test_copying_into_an_existing_tree_keeps_its_other_files(hutch, sandbox, tree):
    sandbox.sh("mkdir tree; echo kept >tree/other; echo old >tree/script")
    hutch.run("cp", tree, sandbox.path("/workspace"))
    assert sandbox.sh("cat tree/other; tree/script") == "kept\nran\n"


@pytest.mark.timeout(600)
def test_a_gibibyte_goes_in_and_out_in_flat_memory(hutch, sandbox, tmp_path):
    original, back = tmp_path / "original", tmp_path / "back"
    noise = random.Random(1)
    # Holes between the noise spare the disk a third gibibyte.
    with sparse_file(original, 1024 * MIB).open("r+b") as file:
        for offset in range(0, 1024 * MIB, MIB):
            file.seek(offset + noise.randrange(MIB // 2))
            file.write(noise.randbytes(64 * 1024))

    def copy(source, destination):
        process = hutch.popen("cp", source, destination)

        def is_done():
            assert hutch.peak_memory() < 64 * MIB
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            return process.returncode is not None

        wait_until(is_done, "the copy", timeout=240)
        assert process.returncode == 0, process.stderr.read()

    copy(original, sandbox.path("big"))
    checksum = subprocess.check_output(["cksum", original], text=True).split()[:2]
    assert sandbox.sh("cksum big").split()[:2] == checksum
    copy(sandbox.path("big"), back)
    assert filecmp.cmp(original, back, shallow=False)
    original.unlink()
    back.unlink()


def cut_halfway(hutch, source, destination):
    """Kills a copy of a huge file once it has moved some megabytes."""
    process = hutch.popen("cp", source, destination)

    def bytes_moved():
        with open(f"/proc/{process.pid}/io") as counters:
            return max(int(line.split()[1]) for line in counters)

    wait_until(lambda: bytes_moved() > 8 * MIB, "the copy to be under way")
    assert process.poll() is None
    process.kill()
    process.wait()


def test_an_upload_cut_halfway_leaves_the_old_file(hutch, sandbox, tmp_path):
    sandbox.sh("echo old >file")
    cut_halfway(hutch, sparse_file(tmp_path / "huge", 8192 * MIB), sandbox.path("file"))
    wait_until(lambda: sandbox.sh("ls -A") == "file\n", "the partial file to go")
    assert sandbox.sh("head -c 100 file") == "old\n"


def test_a_download_cut_halfway_leaves_the_old_file(hutch, sandbox, tmp_path):
    sandbox.sh("truncate -s 8G huge")
    (tmp_path / "file").write_text("old")
    cut_halfway(hutch, sandbox.path("huge"), tmp_path / "file")
    assert (tmp_path / "file").stat().st_size == 3
    assert (tmp_path / "file").read_text() == "old"


def test_links_that_point_outside_are_copied_out_as_links(hutch, sandbox, tmp_path, outside):
    sandbox.sh('mkdir t; ln -s "$1" t/folder; ln -s "$1/secret" t/file; ln -s .. t/up', outside)
    hutch.run("cp", sandbox.path("t"), tmp_path / "copy")
    targets = {path.name: os.readlink(path) for path in (tmp_path / "copy").iterdir()}
    assert targets == {"folder": str(outside), "file": str(outside / "secret"), "up": ".."}


@pytest.mark.parametrize(
    ("link", "then"),
    [("", "mkdir t/x; echo planted >t/x/secret"), ("secret", "echo planted >t/x")],
    ids=["folder", "file"],
)
def test_a_link_from_an_earlier_copy_is_not_followed(hutch, sandbox, tmp_path, outside, link, then):
    sandbox.sh('mkdir t; ln -s "$1" t/x', outside / link)
    hutch.run("cp", sandbox.path("t"), tmp_path)
    assert (tmp_path / "t/x").is_symlink()
    sandbox.sh(f"rm t/x; {then}")
    hutch.run("cp", sandbox.path("t"), tmp_path, status=None)
    assert (outside / "secret").read_text() == "host secret"


def test_paths_in_the_sandbox_never_resolve_on_the_host(hutch, sandbox, tmp_path, outside):
    sandbox.sh('ln -s "$1" link', outside)
    for path in ("link/secret", f"{'../' * 20}{outside}/secret"):
        assert hutch.error("cp", sandbox.path(path), tmp_path / "got")["code"] == "not_found"
    assert not (tmp_path / "got").exists()


def test_links_that_point_outside_are_copied_in_as_links(hutch, sandbox, tree, outside):
    (tree / "leak").symlink_to(outside / "secret")
    hutch.run("cp", tree, sandbox.path("copy"))
    assert sandbox.sh("readlink copy/leak") == f"{outside}/secret\n"


def test_setuid_bits_do_not_come_out(hutch, sandbox, tmp_path):
    sandbox.sh("cp /usr/bin/true program; chmod 6755 program; true")
    hutch.run("cp", sandbox.path("program"), tmp_path / "program")
    assert stat.S_IMODE((tmp_path / "program").stat().st_mode) == 0o755


def test_a_named_pipe_in_a_tree_does_not_hang_the_copy(hutch, sandbox, tmp_path):
    sandbox.sh("mkdir t; mkfifo t/pipe; echo kept >t/file")
    hutch.run("cp", sandbox.path("t"), tmp_path / "copy", timeout=15)
    assert (tmp_path / "copy/file").read_text() == "kept\n"


def test_a_missing_source_is_named_and_nothing_is_made(hutch, sandbox, tmp_path):
    for source, destination in [
        (tmp_path / "absent", sandbox.path("new")),
        (sandbox.path("absent"), tmp_path / "new"),
    ]:
        error = hutch.error("cp", source, destination)
        assert error["code"] == "not_found"
        assert "absent" in error["message"]
    assert sandbox.sh("ls -A") == ""
    assert list(tmp_path.iterdir()) == []


def test_a_read_only_destination_is_named(hutch, sandbox, tmp_path):
    source = sparse_file(tmp_path / "file", 64 * MIB)
    assert "/usr" in hutch.error("cp", source, sandbox.path("/usr/file"))["message"]


def test_an_unreadable_file_fails_the_copy(hutch, sandbox, tmp_path):
    sandbox.sh("mkdir t; echo x >t/locked; chmod 0 t/locked")
    assert "locked" in hutch.error("cp", sandbox.path("t"), tmp_path / "copy")["message"]


@pytest.mark.parametrize("paths", [("a", "b"), ("box:a", "box:b")], ids=["neither", "both"])
def test_exactly_one_side_is_in_a_sandbox(hutch, paths):
    assert "NAME:PATH" in hutch.run("cp", *paths, status=2).stderr


def test_progress_shows_on_a_terminal(hutch, sandbox, tmp_path):
    source = sparse_file(tmp_path / "huge", 8192 * MIB)
    with Terminal(hutch, "cp", source, sandbox.path("huge")) as terminal:
        terminal.expect("iB")
        terminal.type("\x03")
        assert terminal.wait() != 0


def test_nothing_copied_out_is_writable_by_everyone(hutch, sandbox, tmp_path):
    sandbox.sh("mkdir -m 777 open && touch open/file && chmod 666 open/file")
    hutch.run("cp", sandbox.path("open"), tmp_path)
    assert (tmp_path / "open").stat().st_mode & 0o777 == 0o775
    assert (tmp_path / "open/file").stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize("direction", ["in", "out"])
def test_the_rest_arrives_and_each_failure_is_named(hutch, sandbox, tmp_path, direction):
    source = "mkdir -p tree/shut tree/open tree/clash/deep; cd tree; echo a > a; echo z > open/z"
    source += "; touch shut/x open/secret clash/deep/y; chmod 000 shut open/secret"
    in_the_way = "mkdir -p copy; echo mine > copy/clash"
    here, there = (source, in_the_way) if direction == "in" else (in_the_way, source)
    subprocess.run(here, shell=True, cwd=tmp_path, check=True)
    sandbox.sh(there)
    paths = ["tree/.", "box:copy"] if direction == "in" else ["box:tree/.", "copy"]

    result = hutch.run("cp", "--json", *paths, cwd=tmp_path, status=1)
    assert "lacks 3 entries" in result.json()["error"]["message"]
    plain = hutch.run("cp", *paths, cwd=tmp_path, status=1)
    for failure in "shut: Permission denied", "secret: Permission denied", "clash, which is a file":
        assert result.stderr.count(failure) == plain.stderr.count(failure) == 1
    show = "cd copy; find . -type f | sort | xargs grep ."
    arrived = (
        sandbox.sh(show)
        if direction == "in"
        else subprocess.check_output(show, shell=True, cwd=tmp_path, text=True)
    )
    assert arrived == "./a:a\n./clash:mine\n./open/z:z\n"
