"""The shell and file tools' default results, as MCP sends them. Clients cut longer ones."""

import json
import subprocess

import pytest

from harness import read_until

RESULT_MAX = 40_000
TEXTS = {"plain": "word ", "escaped": '"\\\n', "controls": "\x01\x1b", "wide": "日本語🐇"}


@pytest.fixture(scope="module")
def box(module_hutch):
    return module_hutch.start("box")


@pytest.fixture(scope="module")
def call(module_hutch, box):
    """Gives a result's facts and its other blocks."""
    server = module_hutch.popen("mcp", "box", stdin=subprocess.PIPE)

    def ask(tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        line = read_until(server.stdout, b"\n")
        assert len(line) <= RESULT_MAX
        facts, *texts = (block["text"] for block in json.loads(line)["result"]["content"])
        return json.loads(facts), texts

    return ask


@pytest.mark.parametrize("kind", TEXTS)
def test_a_file_is_read_whole_in_parts_that_fit(box, call, kind):
    text = "".join(f"{n}{TEXTS[kind] * 9}" for n in range(2500))
    box.call("file_write", path="file", content=text)
    parts, offset = [], 0
    while offset is not None:
        facts, (part,) = call("file_read", path="file", offset=offset)
        parts.append(part)
        offset = facts.get("next_offset")
    assert "".join(parts) == text and 1 < len(parts) < 12
    assert call("file_read", path="file", encoding="base64")[0]["truncated"]
    assert box.call("file_read", path="file", limit=1 << 20)["content"] == text

    facts, texts = call("shell_exec", command="cat file; cat file >&2")
    assert facts["truncated"] and facts["stdout_size"] == len(text.encode())
    for output in texts:
        assert text[:100] in output and "left out" in output and output.endswith(text[-100:])


def test_a_folder_is_listed_whole_in_parts_that_fit(box, call):
    box.sh("mkdir big; cd big; seq -f \"$1\" 1500 | xargs -d '\\n' touch", '%04g-"-' + "x" * 50)
    names, arguments = [], {}
    while True:
        facts, _ = call("file_list", path="big", **arguments)
        names += [entry["name"] for entry in facts["entries"]]
        if not facts["truncated"]:
            break
        arguments = {"after": facts["next_after"]}
    assert names == box.sh("ls big").splitlines() and len(names) == facts["total"] == 1500
