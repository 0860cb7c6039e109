"""`hutch mcp`, with the official clients and with bare lines of JSON."""

import base64
import io
import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import Response, Sandbox, processes, run_node, wait_until
from harness.browser import Picture

META = "io.modelcontextprotocol/"
FORM = """<form method=post action=/send enctype=multipart/form-data
onsubmit="return confirm('Really send?')"><label>Name <input name=name></label>
<label>Note <input type=file name=note></label><button>Send</button></form>"""


def message(method, id=None, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | (
        {} if id is None else {"id": id}
    )


def tool_call(id, tool, **arguments):
    return message("tools/call", id, name=tool, arguments=arguments)


def facts(result):
    return json.loads(result["content"][0]["text"])


class Server:
    def __init__(self, hutch, *args, **options):
        self.process = hutch.popen("mcp", *args, stdin=subprocess.PIPE, **options)
        self._unread = b""

    def send(self, *messages):
        for each in messages:
            data = each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n"
            self.process.stdin.write(data)

    def receive(self):
        while b"\n" not in self._unread:
            assert select.select([self.process.stdout], [], [], 60)[0], "no answer came"
            data = self.process.stdout.read(1 << 20)
            assert data, self.process.stderr.read()
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def ask(self, request):
        self.send(request)
        return self.receive()

    def call(self, tool, **arguments):
        return self.ask(tool_call(1, tool, **arguments))["result"]

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0
        assert self._unread + self.process.stdout.read() == b""


@pytest.mark.parametrize(("library", "engine"), [("sdk", "full"), ("client", "shell")])
def test_an_official_client_completes_a_task(hutch, http_server, library, engine):
    receipt = Response("thanks", headers={"Content-Disposition": "attachment; filename=r.txt"})
    site = http_server({"/": FORM, "/send": receipt})
    options = ["--host-port", site.port, "--engine", engine, "--size", "800x600"]
    seen = run_node("mcp_task.js", library, site.url, *options, env=hutch.env)

    (sent,) = [request.body.decode() for request in site.requests if request.method == "POST"]
    assert all(part in sent for part in ("Zoë", 'filename="note.txt"', "an uploaded note"))
    assert "Really send?" in seen["asked"]
    assert (seen["receipt"], seen["server"]) == ("thanks", "hutch")
    assert seen["version"] == {"sdk": None, "client": "2026-07-28"}[library]
    assert "browser_read" in seen["instructions"]
    assert seen["tools"] == [tool["name"] for tool in hutch.json("tools")]
    image, block = seen["screenshot"]["facts"]["image"], seen["screenshot"]["block"]
    assert image.keys() == {"width", "height", "frame_id"}
    assert (block["type"], block["mimeType"]) == ("image", "image/png")
    assert Picture(base64.b64decode(block["data"])).size == (800, 600)
    (kept,) = wait_until(lambda: [each for each in hutch.json("ls") if each.get("kept")], "its end")
    assert kept["name"] in seen["instructions"] or library == "client"


def test_both_handshakes_start_nothing(hutch):
    server = Server(hutch)
    known = ["2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
    for asked in [*known, "2026-07-28", "1999"]:
        result = server.ask(message("initialize", 0, protocolVersion=asked))["result"]
        assert result["protocolVersion"] == (asked if asked in known else known[-1])
    server.send(message("notifications/initialized"))
    assert server.ask(message("ping", "p")) == {"jsonrpc": "2.0", "id": "p", "result": {}}

    meta = {META + "protocolVersion": "2026-07-28", META + "clientCapabilities": {}}
    found = server.ask(message("server/discover", 1, _meta=meta))["result"]
    assert set(found["supportedVersions"]) == {*known, "2026-07-28"}
    listing = server.ask(message("tools/list", 2, _meta=meta))["result"]
    assert (listing["resultType"], listing["cacheScope"]) == ("complete", "private")
    error = server.ask(message("tools/list", 3, _meta={META + "protocolVersion": "2099"}))["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099")
    assert hutch.json("ls") == []
    server.close()


def test_bad_and_untidy_lines_get_the_right_answers(hutch):
    server = Server(hutch)
    ping = json.dumps(message("ping", 7)).encode()
    assert server.ask(b"\xef\xbb\xbf" + ping + b"\r\n\r\n \n")["id"] == 7
    for line, code in [
        (b"{oops\n", -32700),
        (b'"\xff"\n', -32700),
        (b"3\n", -32600),
        (b"[]\n", -32600),
        (b'{"id":1,"method":"ping"}\n', -32600),
        (message("ping", [1]), -32600),
        ([message("ping", 1)] * 65, -32600),
        (b"x" * (33 << 20) + b"\n", -32600),
        (message("resources/list", 1), -32601),
        (message("tools/call", 1), -32602),
        *((tool_call(1, name), -32602) for name in ("stop", "status", "exec", "browser_start")),
    ]:
        assert server.ask(line)["error"]["code"] == code
    server.send([message("unknown")], {"jsonrpc": "2.0", "id": 5, "result": {}})
    batch = server.ask([tool_call(1, "file_list"), message("unknown"), message("ping", 2), 3])
    assert {each["id"]: "result" in each for each in batch} == {1: True, 2: True, None: False}
    server.close()


def test_output_is_plain_text_and_errors_are_results(hutch):
    server = Server(hutch, "-e", "WORD=é")
    result = server.call("shell_exec", command='echo "\\"$WORD\\""; echo no >&2; exit 2')
    texts = [block["text"] for block in result["content"]]
    assert texts == ['{"exit_code":2}', 'stdout:\n"é"\n', "stderr:\nno\n"]
    for arguments, code in [({}, "invalid_argument"), ({"path": "/tmp"}, "invalid_argument")]:
        result = server.call("file_read", **arguments)
        assert (result["isError"], facts(result)["error"]["code"]) == (True, code)
    assert "file_list" in facts(result)["error"]["hint"]
    server.call("shell_exec", command="head -c 2000000 /dev/zero | tr '\\0' '\\1' >controls")
    result = server.call("file_read", path="controls", limit=2000000)
    assert facts(result)["error"]["code"] == "too_large"
    server.call("shell_exec", command="rm controls")
    server.close()
    assert hutch.json("ls") == []


def test_a_script_gets_every_answer(hutch):
    lines = "\n".join(json.dumps(tool_call(n, "file_list")) for n in range(100))
    answers = [json.loads(line) for line in io.StringIO(hutch.run("mcp", input=lines).stdout)]
    assert sorted(each["id"] for each in answers if "entries" in facts(each["result"])) == [
        *range(100)
    ]


@pytest.mark.parametrize(
    "option",
    [
        ["--mount", "/missing"],
        ["--memory", "1X"],
        ["--size", "1"],
        ["--profile-mode", "persistent"],
    ],
)
def test_bad_options_fail_at_once(hutch, option):
    result = hutch.run("mcp", *option, status=None)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert option[1] in result.stderr or option[0] in result.stderr


def test_a_slow_call_blocks_no_other_and_can_be_cancelled(hutch):
    server = Server(hutch)
    server.send(tool_call("slow", "shell_exec", command="sleep 99"))
    wait_until(lambda: hutch.processes("sleep"), "the command")
    assert facts(server.call("file_list"))["entries"] == []
    server.send(message("notifications/cancelled", requestId="slow"))
    wait_until(lambda: not hutch.processes("sleep"), "the command to end")
    server.close()


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_files_outlast_the_client_and_the_next_run_is_told(hutch, ending):
    def instructions(server):
        return server.ask(message("initialize", 0))["result"]["instructions"]

    server = Server(hutch)
    told = instructions(server)
    server.call("file_write", path="notes.txt", content="a day's work")
    server.call("file_write", path="/tmp/out/draft.txt", content="in memory")
    (name,) = [each["name"] for each in hutch.json("ls")]
    assert f"hutch start {name}" in told
    if ending == "close":
        server.close()
        assert f"kept sandbox {name}" in server.process.stderr.read().decode()
    else:
        server.process.kill()
    box = Sandbox(hutch, name)
    wait_until(lambda: box.status()["state"] == "stopped", "the sandbox to stop")
    assert box.status()["kept"]
    assert name in instructions(Server(hutch))

    again = Server(hutch, name)
    read = again.call("shell_exec", command="cat notes.txt ~/rescued-*/tmp/out/draft.txt")
    assert read["content"][1]["text"] == "stdout:\na day's workin memory"
    assert "kept" not in box.status()


def test_what_a_program_saves_as_the_client_goes_is_kept(hutch):
    server = Server(hutch)
    saver = "trap 'echo late >saved; exit' TERM; while :; do sleep 99 & wait; done"
    server.call("shell_exec", command=f'setsid sh -c "{saver}" >/dev/null 2>&1 &')
    wait_until(lambda: hutch.processes("sleep"), "the program")
    server.close()
    (kept,) = hutch.json("ls")
    assert hutch.start(kept["name"]).sh("cat saved") == "late\n"


def test_a_stop_keeps_the_sandbox_of_a_connected_client(hutch):
    server = Server(hutch)
    server.call("file_write", path="notes.txt", content="mine")
    (name,) = [each["name"] for each in hutch.json("ls")]
    assert hutch.json("stop", name)["state"] == "stopped"
    server.close()
    assert hutch.start(name).sh("cat notes.txt") == "mine"


def test_a_start_claims_the_sandbox_of_a_connected_client(hutch):
    server = Server(hutch)
    server.call("file_list")
    (name,) = [each["name"] for each in hutch.json("ls")]
    box = hutch.start(name)
    server.close()
    assert box.status()["state"] == "running" and box.sh("echo still") == "still\n"
    hutch.run("stop", name)
    assert "kept" not in box.status()


def test_sigkill_leaves_nothing(hutch):
    server = Server(hutch)
    server.send(tool_call(1, "shell_exec", command="sleep 99"))
    wait_until(lambda: hutch.processes("sleep"), "the command")
    server.process.kill()
    wait_until(lambda: not hutch.processes(), "every process to end")
    assert list(hutch.home.glob("sandboxes/*")) == []


def test_a_client_that_stops_reading_is_held_back(hutch):
    server = Server(hutch)
    server.ask(message("tools/list", 0))
    before = processes.peak_memory(server.process.pid)
    stdin, sent = server.process.stdin, 0
    while select.select([], [stdin], [], 0.5)[1]:
        server.send(message("tools/list", sent))
        sent += 1
        assert sent < 20000
    assert processes.peak_memory(server.process.pid) - before < 40 << 20
    assert [server.receive()["id"] for _ in range(20)] == [*range(20)]
    server.process.stdout.close()
    assert server.process.wait(30) == 0


def test_a_named_sandbox_is_resumed_kept_and_found_after_a_keeper_restart(hutch, sandbox):
    sandbox.sh("echo kept >file")
    hutch.run("stop", "box")
    server = Server(hutch, "box")
    assert server.call("file_read", path="file")["content"][1]["text"] == "kept\n"
    keepers = hutch.processes("hutch-keeper")
    own = {each.pid for each in hutch.processes() if each.name.startswith("hutch-")}
    (keeper,) = [each for each in keepers if each.parent in own]
    os.kill(keeper.pid, signal.SIGKILL)
    wait_until(lambda: not processes.alive(keeper.pid), "the keeper to die")
    assert server.call("file_read", path="file")["content"][1]["text"] == "kept\n"
    server.close()
    assert sandbox.status()["state"] == "running"

    server = Server(hutch, "box")
    server.call("file_list")
    hutch.run("stop", "box")
    assert "stopped" in facts(server.call("file_list"))["error"]["message"]


def test_calls_keep_their_order_and_a_failed_browser_stays_failed(hutch):
    server = Server(hutch, "box")
    server.send(tool_call("early", "computer_screenshot"))
    server.send(message("notifications/cancelled", requestId="early"))
    push = "(globalThis.seen ??= []).push({}), seen"
    server.send(*(tool_call(n, "browser_evaluate", expression=push.format(n)) for n in range(9)))
    answers = {each["id"]: facts(each["result"]) for each in (server.receive() for _ in range(9))}
    assert answers[8]["value"] == [*range(9)]

    box = Sandbox(hutch, "box")
    chromium = [each for each in hutch.processes() if each.name.startswith("chrom")]
    os.kill(chromium[0].pid, signal.SIGKILL)
    wait_until(lambda: box.status()["services"]["browser"]["status"] == "failed", "the failure")
    for each in (server, Server(hutch, "box")):
        error = facts(each.call("computer_screenshot"))["error"]
        assert (error["code"], "SIGKILL" in error["message"]) == ("computer_failed", True)
        assert facts(each.call("shell_exec", command="true"))["exit_code"] == 0


def test_the_browser_is_the_one_in_hutch_chromium(hutch):
    server = Server(hutch, env={"HUTCH_CHROMIUM": "/missing/chromium"})
    assert "/missing/chromium" in facts(server.call("computer_screenshot"))["error"]["message"]


def test_a_call_with_too_many_values_ends_no_other(hutch):
    server = Server(hutch, "--engine", "shell")
    server.send(tool_call("slow", "shell_exec", command="until [ -e go ]; do sleep .05; done"))
    error = server.ask(tool_call(1, "computer_action", action={"path": [0] * (1 << 20)}))["error"]
    assert error["code"] == -32600
    assert "JSON values" in error["message"]
    server.send(tool_call("go", "file_write", path="go", content=""))
    answers = {each["id"]: facts(each["result"]) for each in (server.receive(), server.receive())}
    assert answers["slow"]["exit_code"] == 0


def test_no_option_is_passed_over_for_a_sandbox_or_browser_that_exists(hutch, sandbox):
    assert "--net" in hutch.run("mcp", "box", "--net", "none", status=1).stderr
    hutch.run("browser", "start", "--session-id", "box", "--size", "640x480")
    error = facts(Server(hutch, "box", "--no-downloads").call("browser_tabs"))["error"]
    assert (error["code"], "--no-downloads" in error["message"]) == ("already_exists", True)
    assert facts(Server(hutch, "box", "--size", "640x480").call("browser_tabs"))["tabs"]


def test_answers_that_cannot_be_written_are_a_failure(hutch):
    with Path("/dev/full").open("wb") as full:
        result = hutch.run("mcp", input=json.dumps(message("ping", 1)), stdout=full, status=1)
    assert "No space left" in result.stderr
