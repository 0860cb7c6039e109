"""`hutch serve`: the key, TLS, REST, what remote callers may not have, leases and caps."""

import json
import os
import signal
import socket
import ssl
import stat
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import read_until, wait_until
from harness.server import KEY, Server

BOX = "/v1/sandboxes/box"


def names(hutch):
    return [status["name"] for status in hutch.json("ls")]


def shell(server, command, path=BOX):
    return server.json("POST", f"{path}/tools/shell_exec", {"command": command})["stdout"]


def test_a_sandbox_lives_through_rest_and_outlives_the_server(hutch, server):
    options = {"name": "box", "env": {"A": "é"}, "labels": {"job": "7"}}
    assert server.json("POST", "/v1/sandboxes", options)["labels"] == {"job": "7"}
    assert shell(server, "echo $A; echo kept > /tmp/f") == "é\n"
    server.kill()
    server.start()
    assert shell(server, "cat /tmp/f") == "kept\n"
    assert server.json("POST", f"{BOX}/fork", {"new": "copy"})["state"] == "running"
    assert server.json("POST", f"{BOX}/pause")["state"] == "paused"
    assert server.json("POST", f"{BOX}/stop")["state"] == "stopped"
    assert server.json("DELETE", f"{BOX}?force=true")["state"] == "gone"
    assert [status["name"] for status in server.json("GET", "/v1/sandboxes")] == ["copy"]


def test_it_always_wants_the_key(hutch):
    with Server(hutch, env={"HUTCH_API_KEY": None}) as server:
        file = Path(server.facts["key_file"])
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        key = file.read_text().strip()
        for wrong in (None, "Bearer ", f"Bearer {key[:-1]}", f"Basic {key}"):
            for path in ("/v1/sandboxes", f"/v1/sandboxes?key={key}", "/v1/nothing"):
                error = server.error("GET", path, headers={"Authorization": wrong}, status=401)
                assert error["code"] == "denied"
        assert server.open("GET", "/healthz", headers={"Authorization": None}).read() == b"ok\n"
        server.kill()
        file.write_bytes(b"\xef\xbb\xbf" + key.encode() + b"\r\n\r\n")
        server.start()
        server.key = key
        assert server.json("GET", "/v1/sandboxes") == []
    error = hutch.error("serve", env={"HUTCH_API_KEY": "short"}, status=2)
    assert "16" in error["message"] and "short" not in str(error)


def test_plain_http_stays_on_loopback(hutch, host_address, tmp_path):
    assert "--tls-cert" in hutch.error("serve", "--listen", "0.0.0.0:0", status=2)["hint"]
    proxied = hutch.popen("serve", "--listen", f"{host_address}:0", "--behind-tls-proxy")
    assert f"http://{host_address}:".encode() in read_until(proxied.stdout, b"\n")

    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    files = ["-keyout", "key.pem", "-out", "cert.pem", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*command.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    certificate = ["--tls-cert", tmp_path / "cert.pem"]
    assert "cert.pem" in hutch.error("serve", *certificate, status=2)["message"]
    tls = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    with Server(hutch, *certificate, "--tls-key", tmp_path / "key.pem", tls=tls) as server:
        assert server.url.startswith("https://")
        assert len(server.json("GET", "/v1/tools")) > 20


def test_bad_requests_name_the_cause(server):
    for method, path, body, status, words in [
        ("POST", "/v1/sandboxes", "{", 400, "JSON"),
        ("POST", "/v1/sandboxes", {"colour": 1}, 400, "colour"),
        ("POST", "/v1/sandboxes?env=HOME", None, 400, "env"),
        ("POST", "/v1/sandboxes", '{"env":[' + "[]," * 600_000 + "1]}", 413, "values"),
        ("GET", "/v1/sandboxes/..%2Fx", None, 400, "name"),
        ("GET", BOX, None, 404, "box"),
        ("DELETE", f"{BOX}?force=maybe", None, 400, "force"),
        ("POST", f"{BOX}/tools/control", None, 404, "control"),
        ("PATCH", "/v1/sandboxes", None, 404, "PATCH"),
    ]:
        assert words in server.error(method, path, body, status=status)["message"], path
    huge = {"Content-Length": str(1 << 30)}
    assert server.error("POST", "/v1/sandboxes", headers=huge, status=413)["code"] == "too_large"


def test_openapi_has_every_tool_and_no_hidden_parameter(hutch, server):
    paths = server.json("GET", "/openapi.json")["paths"]
    for tool in hutch.json("tools"):
        assert f"/v1/sandboxes/{{name}}/tools/{tool['name']}" in paths
    body = paths["/v1/browsers"]["post"]["requestBody"]["content"]["application/json"]
    options = set(body["schema"]["properties"])
    assert {"live", "mount", "lease_ms"} <= options and not {"program", "served"} & options
    parameters = paths["/v1/sandboxes/{name}"]["delete"]["parameters"]
    assert [(p["name"], p["in"]) for p in parameters] == [("name", "path"), ("force", "query")]


def test_remote_callers_get_nothing_of_the_host(hutch, server, tmp_path):
    hutch.run("secret", "set", "openai", input="sk-test")
    hutch.run("secret", "set", "openai", "--sandbox", "waiting", input="sk-test")
    for options in (
        {"mount": [str(tmp_path)]},
        {"kit": [str(tmp_path)]},
        {"host_port": ["22"]},
        {"add_host": ["a.example:127.0.0.1"]},
        {"allow": ["10.0.0.1"]},
        {"allow": ["localhost"]},
        {"placement": "exec:sh"},
        {"secret": ["openai"]},
        {"name": "waiting"},
        {"nested": True},
        {"trust": True},
    ):
        error = server.error("POST", "/v1/browsers", options, status=403)
        assert error["code"] == "denied"
        assert "--trust" not in error["hint"] and "--allow-private" not in error["hint"]
    server.error("POST", "/v1/browsers", {"program": "/bin/sh"}, status=400)
    large = {f"V{i}": "x" * 65536 for i in range(17)}
    server.error("POST", "/v1/sandboxes", {"env": large}, status=413)
    assert names(hutch) == []

    server.json("POST", "/v1/sandboxes", {"name": "box", "allow": ["a.example"]})
    server.error("POST", f"{BOX}/net/allow", {"rule": "127.0.0.1"}, status=403)
    server.error("POST", f"{BOX}/fork", {"new": "waiting"}, status=403)
    server.error(
        "POST", f"{BOX}/net/allow", {"rule": "b.example", "public_only": False}, status=400
    )
    rules = server.json("POST", f"{BOX}/net/allow", {"rule": "b.example"})
    assert rules["public_only"] == rules["allow"] == ["a.example", "b.example"]
    server.json("POST", f"{BOX}/snapshot", {"template": "t"})
    server.error("POST", f"{BOX}/snapshot", {"template": "t:latest", "force": True}, status=409)
    assert "hutch prune" in server.error("POST", "/v1/prune", {"yes": True}, status=403)["hint"]

    hutch.start("mine", "--mount", tmp_path)
    server.error("POST", "/v1/sandboxes/mine/tools/shell_exec", {"command": "id"}, status=403)
    error = server.error("POST", "/v1/sandboxes/mine/fork", {"new": "copy"}, status=403)
    assert "--allow-mount" in error["hint"]
    status = server.json("GET", "/v1/sandboxes/mine")
    assert "a mount" in status["restricted"] and str(tmp_path) not in str(status)
    hutch.start("nest", "--nested")
    assert "nested" in server.json("GET", "/v1/sandboxes/nest")["restricted"]


def test_the_operator_allows_and_fixes_options(hutch, tmp_path):
    (tmp_path / "f").write_text("shared")
    (tmp_path / "below").mkdir()
    (tmp_path / "link").symlink_to(".")  # which a workload could point elsewhere after the check
    nested = ["--allow-mount", f"{tmp_path}:rw", "--allow-mount", tmp_path / "below"]
    assert "which sandboxes can change" in hutch.run("serve", *nested, status=2).stderr
    with Server(hutch, "--allow-mount", tmp_path, "--net", "none", "-e", "A=1") as server:
        for options in (
            {"mount": [f"{tmp_path}:/d:rw"]},
            {"mount": [f"{tmp_path}/below"]},
            {"mount": [f"{tmp_path}/link:/d"]},
            {"mount": [f"{tmp_path}/below/..:/d"]},
            {"net": "public"},
            {"env": {"A": "2"}},
            {"allow": ["a.example"]},
        ):
            server.error("POST", "/v1/sandboxes", options, status=403)
        options = {"name": "box", "mount": [f"{tmp_path}/:/d"], "env": {"B": "2"}}
        assert server.json("POST", "/v1/sandboxes", options)["network"]["mode"] == "none"
        assert shell(server, "cat /d/f; echo $A$B") == "shared12\n"


def test_a_lease_holds_while_it_is_renewed(hutch, server):
    status = server.json("POST", "/v1/sandboxes", {"name": "box", "lease_ms": 600_000})
    renewed = server.json("POST", f"{BOX}/renew", {"lease_ms": 900_000})
    os.kill(status["keeper_pid"], signal.SIGKILL)
    wait_until(lambda: hutch.json("status", "box").get("lease_ends_ms") == renewed["lease_ends_ms"])
    assert server.json("POST", f"{BOX}/renew", {"suspend": True})["lease_ends_ms"] == 0
    server.json("POST", f"{BOX}/renew", {"lease_ms": 1})
    wait_until(lambda: not (hutch.home / "sandboxes/box").exists(), "the lease to run out")
    hutch.start("box")
    assert (
        "no lease" in server.error("POST", f"{BOX}/renew", {"lease_ms": 1}, status=400)["message"]
    )


def test_a_private_server_ends_with_its_owner_and_takes_its_sandboxes(hutch, tmp_path):
    process = hutch.popen("serve", "--private", stdin=subprocess.PIPE)
    path = json.loads(read_until(process.stdout, b"\n"))["socket"]
    for options in ({"name": "kept"}, {"lease_ms": 600_000, "mount": [str(tmp_path)]}):
        curl = ["curl", "-sf", "--unix-socket", path, "-d", json.dumps(options)]
        subprocess.run([*curl, "http://hutch/v1/sandboxes"], check=True, capture_output=True)
    assert len(names(hutch)) == 2
    process.stdin.close()
    assert process.wait(60) == 0 and not Path(path).parent.exists()
    wait_until(lambda: names(hutch) == ["kept"], "the leased sandbox to go")


@pytest.mark.parametrize("named", [{}, {"name": "slow"}])
def test_a_starting_sandbox_counts_once(hutch, tmp_path, named):
    step = {"command": 'test -z "$GATED" || { mkfifo /tmp/gate; read _ </tmp/gate; }'}
    (tmp_path / "gate").mkdir()
    spec = {"schemaVersion": "2", "kind": "mixin", "name": "gate", "setup": {"install": [step]}}
    (tmp_path / "gate/spec.yaml").write_text(json.dumps(spec))
    options = ["--max-sandboxes", 2, "--kit", tmp_path / "gate"]
    with Server(hutch, *options) as server, ThreadPoolExecutor() as threads:
        slow = threads.submit(server.json, "POST", "/v1/sandboxes", named | {"env": {"GATED": "1"}})
        wait_until(lambda: names(hutch), "the first start to begin")
        (first,) = names(hutch)
        try:
            server.json("POST", "/v1/sandboxes", {"name": "second"})
            assert "--max-sandboxes" in server.error("POST", "/v1/sandboxes", status=503)["hint"]
            assert not slow.done()
        finally:
            hutch.run("stop", first)


def test_caps(hutch):
    with Server(hutch, "--max-sandboxes", 1, "--max-connections", 2) as server:
        server.json("POST", "/v1/sandboxes", {"name": "box"})
        server.json("POST", "/v1/sandboxes", {"name": "box"})
        assert "--max-sandboxes" in server.error("POST", "/v1/sandboxes", status=503)["hint"]

        def connect():
            return socket.create_connection(("127.0.0.1", server.port), timeout=60)

        # Those who say nothing make room. Those whose request is under way do not.
        with connect() as silent, connect() as first, connect() as second:
            with pytest.raises(ConnectionResetError):
                silent.recv(1)
            head = f"POST /v1/ides HTTP/1.1\r\nHost: h\r\nX-API-Key: {KEY}\r\nContent-Length: 1\r\n"
            for busy in (first, second):
                busy.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
                assert b" 100 " in busy.recv(100)
            with connect() as third:
                assert b" 503 " in third.recv(100)
            first.sendall(b"[GET /healthz HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
            answers = first.makefile("rb").read()
            assert answers.startswith(b"HTTP/1.1 400") and answers.endswith(b"\r\n\r\nok\n")


@pytest.mark.parametrize("address", ["nowhere", "1.2.3:80", "127.0.0.1:70000"])
def test_a_bad_address_is_named(hutch, address):
    assert address in hutch.error("serve", "--listen", address, status=2)["message"]


def test_a_caller_cannot_choose_where_profiles_are(hutch, tmp_path):
    query = urllib.parse.urlencode({"placement": f"exec:touch {tmp_path}/ran; true"})
    with Server(hutch) as server:
        for method, path in (("GET", "/v1/profiles"), ("DELETE", "/v1/profiles/work")):
            error = server.error(method, f"{path}?{query}", status=403)
            assert "--allow-on" in error["hint"]
    assert not (tmp_path / "ran").exists()
