"""MCP over HTTP, at the server's /mcp."""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import run_node, wait_until

META = "io.modelcontextprotocol/"


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def shell(command, id=1):
    return request("tools/call", id, name="shell_exec", arguments={"command": command})


def facts(answer):
    return json.loads(answer["result"]["content"][0]["text"])


def test_the_official_clients_get_the_sandbox_that_their_url_names(hutch, server):
    def visit(library, query, *tool):
        return run_node("mcp_http.js", library, f"{server.url}/mcp{query}", server.key, *tool)

    seen = visit("sdk", "", "computer_screenshot")
    assert (seen["note"], seen["blocks"]) == ("xx", ["text", "image"])
    assert seen["tools"] == [tool["name"] for tool in hutch.json("tools")]
    seen = visit("client", "")
    assert (seen["version"], seen["note"]) == ("2025-11-25", "xx")
    assert [status["kept"] for status in hutch.json("ls")] == [True, True]
    hutch.run("prune", "--yes")

    seen = visit("client", "?session=job")
    assert (seen["version"], seen["note"]) == ("2026-07-28", "xx")
    assert hutch.json("status", "mcp-job")["lease_ms"] == 30 * 60 * 1000
    assert visit("sdk", "?sandbox=mcp-job")["note"] == "xxxx"
    assert [status["name"] for status in hutch.json("ls")] == ["mcp-job"]


def test_a_session_outlives_the_server_and_its_calls_can_be_cancelled(hutch, server):
    with server.open("POST", "/mcp", request("initialize")) as response:
        session = {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
    server.kill()
    server.start()

    def post(message):
        with server.open("POST", "/mcp", message, session) as response:
            return response.status, response.read()

    def is_sleeping():
        return facts(json.loads(post(shell("pgrep -x sleep"))[1]))["exit_code"] == 0

    with ThreadPoolExecutor() as threads:
        call = threads.submit(post, shell("sleep 300", id=7))
        wait_until(is_sleeping)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
        assert post(cancel) == call.result() == (202, b"")
    wait_until(lambda: not is_sleeping())

    server.open("DELETE", "/mcp", headers=session).close()
    assert post(shell("true"))[0] == 404
    assert hutch.json("ls") == []


def test_a_session_that_ends_keeps_its_work_where_it_can_be_found(hutch, server):
    with server.open("POST", "/mcp", request("initialize")) as response:
        word = response.headers["Mcp-Session-Id"]
        assert f"mcp-{word}" in json.load(response)["result"]["instructions"]
    name, session, again = f"mcp-{word}", {"Mcp-Session-Id": word}, f"/mcp?session={word}"
    server.json("POST", "/mcp", shell("echo work > f"), headers=session)
    server.open("DELETE", "/mcp", headers=session).close()
    assert hutch.json("status", name)["kept"]
    assert (
        name in server.error("POST", "/mcp", shell("true"), status=404, headers=session)["message"]
    )
    assert facts(server.json("POST", again, shell("grep -x work f")))["exit_code"] == 0

    server.json("POST", f"/v1/sandboxes/{name}/renew", {"lease_ms": 1})
    wait_until(lambda: hutch.json("status", name).get("kept"), "the idle session to end")
    assert facts(server.json("POST", again, shell("grep -x work f")))["exit_code"] == 0

    # An agent does not undo a stop, and a session does not end what a person made their own.
    hutch.run("stop", name)
    assert facts(server.json("POST", again, shell("true")))["error"]["code"] == "unavailable"
    server.open("DELETE", again).close()
    own = hutch.start(name)
    server.open("DELETE", again).close()
    assert own.sh("cat f") == "work\n"


def test_what_is_refused(hutch, server, tmp_path):
    def code(path, body, status, **headers):
        return server.error("POST", path, body, status=status, headers=headers)["code"]

    box = "/mcp?sandbox=box"
    assert code(box, shell("true"), 401, Authorization=None) == "denied"
    assert code(box, request("tools/call", name="rm"), 200) == -32602
    assert code(box, b"{", 400) == -32700
    assert code(box, b"[[" + b"0," * (1 << 20) + b"0]]", 413) == -32600
    assert code("/mcp?sandbx=box", request("initialize"), 400) == -32600
    assert code("/mcp", shell("true"), 400) == -32600
    meta = {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": {}}
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "ping"}
    assert code(box, request("tools/list", _meta=meta), 400, **headers) == -32020

    hutch.json("stop", "box")
    hutch.json("start", "mine", "--mount", f"{tmp_path}:/data")
    for name, why in {"box": "unavailable", "mine": "denied"}.items():
        answer = server.json("POST", f"/mcp?sandbox={name}", shell("true"))
        assert facts(answer)["error"]["code"] == why
