"""An image or an export replaces another only when asked to, and only once it is whole."""

import os
import re
import signal
import subprocess

import pytest

from harness import wait_until
from harness.images import entry, import_tiny, tar_of, with_one_id

NOTE = tar_of([entry("etc"), entry("etc/note", "new")])


def note_in(hutch, template):
    return hutch.run("run", "--template", template, "--", "cat", "/etc/note").stdout


def test_a_name_in_use_is_replaced_only_by_force(hutch):
    old = import_tiny(hutch, "base", [entry("etc/note", "old", mode=0o666)])
    earlier = hutch.start("earlier", "--template", "base")
    hutch.start("work", "--template", "base").sh("printf changed >/etc/note")
    for command in [
        ["snapshot", "work", "base"],
        ["snapshot", "work", "base:latest"],
        ["image", "import", "-", "base"],
        ["image", "build", "base"],
    ]:
        error = hutch.error(*command, input=NOTE)
        assert (error["code"], "--force" in error["hint"]) == ("already_exists", False)
    hutch.run("image", "import", "-", "base", "--force", input=NOTE[:1026], status=2)
    assert hutch.json("image", "ls") == [old]
    assert note_in(hutch, "base") == "old"

    hutch.run("snapshot", "work", "base", "--force")
    hutch.run("rm", "work")
    assert note_in(hutch, "base") == "changed"
    import_tiny(hutch, "base", [entry("etc/note", "third")], force=True)
    assert note_in(hutch, "base") == "third"
    assert earlier.sh("cat /etc/note") == "old"


def test_a_name_is_checked_before_the_work_and_after_it(hutch):
    slow = hutch.popen("image", "import", "-", "tiny", stdin=subprocess.PIPE)
    slow.stdin.write(NOTE[:700])
    wait_until(lambda: list(hutch.home.glob("images/tmp/*/*")), "the import to begin")
    quick = import_tiny(hutch)
    assert b"exists already" in slow.communicate(NOTE[700:], timeout=60)[1]
    assert (slow.returncode, hutch.json("image", "ls")) == (1, [quick])
    assert hutch.popen("image", "import", "-", "tiny", stdin=subprocess.PIPE).wait(60) == 1


def test_a_record_that_cannot_be_read_keeps_its_name(hutch):
    hutch.run("image", "ls")
    record = hutch.home / "images/names/tiny.json"
    record.write_text('{"version": 99}')
    assert hutch.error("image", "import", "-", "tiny", input=NOTE)["code"] == "already_exists"
    assert record.read_text() == '{"version": 99}'


def test_an_export_replaces_a_file_only_by_force(hutch, tmp_path):
    import_tiny(hutch)
    file, link, dangling = tmp_path / "file", tmp_path / "link", tmp_path / "dangling"
    file.write_text("mine")
    link.symlink_to(file)
    dangling.symlink_to("nowhere")  # only the last step finds this one
    for path in (file, link, dangling):
        assert hutch.error("image", "export", "tiny", path)["code"] == "already_exists"
    assert (file.read_text(), os.readlink(dangling)) == ("mine", "nowhere")
    assert sorted(tmp_path.iterdir()) == [dangling, file, link]
    hutch.run("image", "export", "tiny", link, "--force")
    assert file.read_bytes() == hutch.run("image", "export", "tiny", "-").stdout_bytes


def test_a_damaged_image_does_not_replace_a_good_export(hutch, tmp_path):
    hutch.run("image", "import", "-", "note", input=NOTE)
    hutch.run("image", "export", "note", tmp_path / "good")
    good = (tmp_path / "good").read_bytes()
    layer = max(hutch.home.glob("images/blobs/*"), key=lambda blob: blob.stat().st_size)
    layer.write_bytes(NOTE.replace(b"new", b"old"))
    error = hutch.error("image", "export", "note", tmp_path / "good", "--force")
    assert ("damaged" in error["message"], (tmp_path / "good").read_bytes()) == (True, good)


def test_an_export_that_cannot_be_written_says_why(hutch):
    hutch.run("image", "import", "-", "note", input=NOTE)
    assert "No space left" in hutch.error("image", "export", "note", "/dev/full")["message"]


def traced(hutch, log, *args, injected=(), **options):
    """Runs a command under strace, which lets go of what the command starts."""
    calls = "syncfs,fsync,fdatasync,write,copy_file_range,rename,renameat,renameat2,linkat"
    strace = ["strace", "-fy", "-b", "execve", "-o", log, "-e", f"trace={calls}", *injected]
    program = hutch.program.parents[1] / "libexec/hutch/hutch-image"
    # LeakSanitizer cannot work under a tracer.
    env = hutch.env | {"ASAN_OPTIONS": hutch.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    options["preexec_fn"] = with_one_id  # as newuidmap cannot either
    return subprocess.run(
        [*strace, program, *args], env=env, capture_output=True, timeout=60, check=False, **options
    )


MAKERS = {
    "fork": (["fork", "work", "new"], r"sandbox\.json"),
    "snapshot": (["snapshot", "work", "new"], r"new\.json"),
    "import": (["image", "import", "-", "new"], r"new\.json"),
}


@pytest.mark.parametrize(("command", "record"), MAKERS.values(), ids=MAKERS)
def test_files_reach_the_disk_before_the_record_that_makes_them_count(
    hutch, tmp_path, command, record
):
    hutch.start("work").sh("echo mine >file")
    done = traced(hutch, tmp_path / "calls", *command, input=NOTE)
    assert done.returncode == 0, done.stderr
    steps = {
        "w": r"(write|copy_file_range)\(.*/(local|layers|images/tmp)/",
        "S": r"syncfs\(",
        "f": rf"f(data)?sync\(.*{record}",
        "R": rf'rename.*{record}"',
        "d": r"fsync\(.*/(names|new)>",
    }
    calls = (tmp_path / "calls").read_text().splitlines()
    order = "".join(step for call in calls for step in steps if re.search(steps[step], call))
    assert re.match(r"[wS]*wSfRd[^w]*$", order), order


@pytest.mark.parametrize("command", [command for command, _ in MAKERS.values()], ids=MAKERS)
@pytest.mark.parametrize(
    ("fault", "status"), [("error=EIO", 1), ("signal=KILL", -signal.SIGKILL)], ids=["error", "kill"]
)
def test_what_was_not_flushed_does_not_exist(hutch, tmp_path, command, fault, status):
    hutch.start("work").sh("echo mine >file")
    injected = ["-e", f"inject=syncfs:{fault}"]
    done = traced(hutch, tmp_path / "calls", *command, injected=injected, input=NOTE)
    assert done.returncode in (1, status), done.stderr
    assert "syncfs(" in (tmp_path / "calls").read_text()
    assert [(each["name"], each["state"]) for each in hutch.json("ls")] == [("work", "running")]
    assert hutch.json("image", "ls") == []
    assert not list(hutch.home.glob("images/blobs/*"))
    assert not (hutch.home / "sandboxes/new").exists()


def test_what_takes_the_place_of_a_file_is_flushed_first(hutch, tmp_path):
    hutch.run("image", "import", "-", "first", input=NOTE, preexec_fn=with_one_id)
    (tmp_path / "old.tar").touch()
    for command, flush, replacement in [
        (["import", "-", "second"], r"/blob-\w+>", r'renameat\(.*"blobs/'),
        (["export", "first", tmp_path / "old.tar", "--force"], "deleted", r'rename.*"old\.tar"'),
    ]:
        assert traced(hutch, tmp_path / "calls", "image", *command, input=NOTE).returncode == 0
        calls = (tmp_path / "calls").read_text()
        assert re.search(rf"fdatasync\(.*{flush}.*\n(.*linkat.*\n)*.*{replacement}", calls), calls
