"""shell_exec, file_read, file_write and file_list, in a sandbox with no browser."""

import base64
import random
import re

import pytest


@pytest.fixture(scope="module")
def box(module_hutch):
    return module_hutch.start("box")


def test_a_command_gets_its_folder_variables_and_input(box):
    command = '[[ $A ]] && echo "$A $PWD $(id -un)"; cat >&2; exit 3'
    result = box.call("shell_exec", command=command, cwd="/tmp", env={"A": "é"}, stdin="a\0b")
    assert result == {"exit_code": 3, "stdout": "é /tmp agent\n", "stderr": "a\0b"}
    assert box.status()["services"] == {}
    assert "/missing" in box.refusal("shell_exec", command="true", cwd="/missing")["message"]


def test_large_input_may_be_read_or_ignored(box):
    data = "x" * (3 << 20)
    assert box.call("shell_exec", command="wc -c", stdin=data)["stdout"] == f"{len(data)}\n"
    assert box.call("shell_exec", command="echo no", stdin=data)["stdout"] == "no\n"
    assert box.call("shell_exec", command="cat")["stdout"] == ""


def test_a_timeout_keeps_the_output_and_ends_the_tree(box):
    result = box.call("shell_exec", command="echo begun; setsid sleep 99 & wait", timeout_ms=700)
    assert (result["exit_code"], result["timed_out"], result["stdout"]) == (124, True, "begun\n")
    assert not box.hutch.processes("sleep")


def test_long_output_keeps_both_ends_in_whole_characters(hutch, sandbox):
    sandbox.call("shell_exec", command="true")
    before = hutch.peak_memory()
    command = "printf ab; yes 日本語日本語 | tr -d '\\n' | head -c 90000000; printf yz; echo e >&2"
    result = sandbox.call("shell_exec", command=command)
    cut = r"(ab[日本語]+)\n\[\.\.\. (\d+) of 90000004 bytes left out \.\.\.\]\n([日本語]+yz)"
    head, missing, tail = re.fullmatch(cut, result["stdout"]).groups()
    assert len((head + tail).encode()) + int(missing) == result["stdout_size"] == 90000004
    assert (result["truncated"], result["stderr"], result["stderr_size"]) == (True, "e\n", 2)
    assert hutch.peak_memory() - before < 40 << 20


def test_output_at_the_limit_is_whole_and_bad_bytes_are_replaced(box):
    result = box.call("shell_exec", command="printf 日%.0s {1..10922}; printf 'a\\xff'")
    assert result == {"exit_code": 0, "stdout": "日" * 10922 + "a\ufffd", "stderr": ""}


@pytest.mark.parametrize("name", ["日本語.txt", "new\nline", 'it\'s "$(x)"', "-rf"])
def test_odd_names_are_written_listed_and_read(box, name, tmp_path):
    path = f"{tmp_path.name}/deep/{name}"
    written = box.call("file_write", path=path, content="é\r\n")
    assert written == {"path": f"/workspace/{path}", "size": 4}
    assert box.exec("cat", "--", path).stdout_bytes == "é\r\n".encode()
    entries = box.call("file_list", path=f"{tmp_path.name}/deep")["entries"]
    assert entries == [{"name": name, "type": "file", "size": 4}]
    assert box.call("file_read", path=path)["content"] == "é\r\n"


def test_binary_files_travel_as_base64(box):
    data = random.Random(1).randbytes(5 << 20)
    box.call(
        "file_write", path="blob", content=base64.encodebytes(data).decode(), encoding="base64"
    )
    assert box.exec("cat", "blob").stdout_bytes == data
    part = box.call("file_read", path="blob", encoding="base64", offset=7, limit=4 << 20)
    assert base64.b64decode(part["content"]) == data[7 : 7 + (4 << 20)]
    assert (part["size"], part["truncated"]) == (len(data), True)
    assert "base64" in box.refusal("file_read", path="blob")["hint"]
    error = box.refusal("file_write", path="blob", content="no!", encoding="base64")
    assert (error["code"], error["message"][:8]) == ("invalid_argument", "content:")
    assert box.sh("wc -c <blob") == f"{len(data)}\n"


def test_a_cut_file_is_read_on_from_next_offset(box):
    text = "a日本語😀" * 3
    box.call("file_write", path="text", content=text)
    parts = [box.call("file_read", path="text", limit=8)]
    while parts[-1]["truncated"]:
        parts.append(box.call("file_read", path="text", limit=8, offset=parts[-1]["next_offset"]))
    assert "".join(part["content"] for part in parts) == text
    assert {part["size"] for part in parts} == {len(text.encode())}
    assert box.call("file_read", path="text", offset=999)["content"] == ""
    version = box.call("file_read", path="/proc/version")
    assert version["size"] == len(version["content"]) > 0


def test_a_write_replaces_the_file_and_keeps_its_mode_and_links(box):
    box.sh("mkdir w; cd w; echo old >run; chmod 750 run; ln run earlier; ln -s run link")
    box.call("file_write", path="w/link", content="new\n")
    box.call("file_write", path="w/empty", content="")
    assert box.sh("cd w; cat earlier run empty; stat -c %a run empty; readlink link; ls -A") == (
        "old\nnew\n750\n644\nrun\nearlier\nempty\nlink\nrun\n"
    )
    box.sh("chmod 444 w/run")
    assert box.refusal("file_write", path="w/run", content="")["code"] == "denied"


def test_what_is_not_a_file_is_refused_at_once(box):
    box.sh("mkfifo fifo; ln -s loop loop")
    for path, kind in [("fifo", "pipe"), ("/dev/zero", "device"), ("/tmp", "folder")]:
        assert kind in box.refusal("file_read", path=path)["message"]
        assert kind in box.refusal("file_write", path=path, content="x")["message"]
    assert "loop" in box.refusal("file_write", path="loop", content="x")["message"]
    assert "folder" in box.refusal("file_write", path="new/", content="x")["message"]
    assert "fifo" in box.refusal("file_list", path="fifo")["message"]
    assert box.refusal("file_read", path="missing")["code"] == "not_found"
    assert "/usr/x" in box.refusal("file_write", path="/usr/x", content="x" * 999999)["message"]


def test_a_big_folder_is_cut_and_says_so(box):
    box.sh("mkdir big; cd big; seq 1000 5499 | xargs touch")
    listing = box.call("file_list", path="big")
    assert (listing["total"], listing["truncated"]) == (4500, True)
    names = [entry["name"] for entry in listing["entries"]]
    assert len(names) > 500 and names == [str(n) for n in range(1000, 1000 + len(names))]
    assert listing["next_after"] == names[-1]


def test_oversized_variables_are_refused_by_name(box):
    error = box.refusal("shell_exec", command="true", env={"A": "x" * 60000, "B": "x" * 60000})
    assert (error["code"], error["message"][:4]) == ("too_large", "env:")


def test_a_mounted_file_is_refused_with_the_way_out(hutch, tmp_path):
    (tmp_path / "file").write_text("old")
    box = hutch.start("box", "--mount", f"{tmp_path}/file:/workspace/file:rw")
    error = box.refusal("file_write", path="file", content="new")
    assert (error["code"], "shell_exec" in error["hint"]) == ("denied", True)
    assert (box.sh("ls -A"), (tmp_path / "file").read_text()) == ("file\n", "old")
