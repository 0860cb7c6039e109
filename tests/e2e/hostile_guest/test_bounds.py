"""A guest gets none of the host's files, secrets, tokens or services."""

import http.client
import json
import os
import re
import ssl

import pytest

from harness import read_until, wait_until
from harness.authority import Authority
from harness.frames import (
    ERROR,
    OPEN,
    VERSION,
    frame,
)
from harness.hostile import ESCAPES, SECRET, assert_clear
from harness.stand_in import (
    ANSWERS,
    FOLDER,
    LEAVE,
    LINK,
    TREE_END,
    file_records,
    record,
)

# The host's files


def hostile_trees(host):
    def folder(*entries):
        return record(FOLDER, mode=0o755) + b"".join(entries) + record(LEAVE) + record(TREE_END)

    link = record(LINK, b"way", os.fsencode(host))
    return [
        folder(file_records(b"../host/canary")),
        folder(file_records(os.fsencode(host / "canary"))),
        folder(record(FOLDER, b".."), record(FOLDER, b"host"), file_records(b"canary")),
        folder(link, record(FOLDER, b"way"), file_records(b"canary"), record(LEAVE)),
        folder(link, file_records(b"way/canary")),
        folder(record(LINK, b"f", os.fsencode(host / "canary")), file_records(b"f")),
        folder(record(LEAVE), record(FOLDER, b"host"), file_records(b"canary")),
        record(LINK, data=os.fsencode(host / "canary")) + record(TREE_END),
        file_records(b"../host/canary") + record(TREE_END),
    ]


def send_tree(tree):
    return lambda channel: (channel.write(tree), channel.finish({}))


def test_a_copy_stays_within_its_destination(hutch, guest, host, tmp_path):
    guest.start()
    for tree in hostile_trees(host):
        guest.handlers["tree_get"] = send_tree(tree)
        assert_clear(hutch.run("cp", "box:d", f"{tmp_path}/taken/", status=None))
        assert {path.name for path in tmp_path.iterdir()} <= {"host", "taken"}
    # What a copy left behind leads nowhere when it is copied back.
    hutch.run("cp", tmp_path / "taken", "box:")


def test_paths_that_a_guest_names_are_never_the_hosts(hutch, guest, host):
    answers = ANSWERS | {
        "hello": ANSWERS["hello"] | {"workspace": str(host), "service_home": str(host)},
        "find": {"paths": [f"{host}/canary"] * 20},
        "service_start": {"captures": [f"ws://{host}:1/devtools/browser/../../{host}/canary"]},
    }
    for operation in "hello", "find", "service_start":
        guest.handlers[operation] = lambda channel: channel.finish(answers[channel.request["op"]])

    def run(channel):
        if "record.sh" in channel.request["argv"]:
            channel.write(b"video")
            channel.read_all()
        channel.finish({"exit_code": 0})

    guest.handlers["exec"] = run
    guest.far["open_profile"] = json.dumps({"path": str(host)}).encode()
    box = guest.start("--on", guest.remote)
    hutch.run("ide", "start", "--session-id", "box")
    hutch.run("browser", "start", "--session-id", "box", "--profile-id", "p", "--record-video")

    trees = [*hostile_trees(host), file_records(mode=0o6777) + record(TREE_END)]
    waiting = iter(trees)
    guest.handlers["tree_get"] = lambda channel: send_tree(next(waiting))(channel)
    for number in range(len(trees)):
        name = [f"{host}/canary", "../../../../host/canary", ESCAPES][number % 3]
        download = {"guid": str(number), "suggestedFilename": name, "state": "completed"}
        for event in "Browser.downloadWillBegin", "Browser.downloadProgress":
            for chromium in guest.chromiums:
                chromium.send(method=event, params=download)

    def states():
        return [each["state"] for each in box.call("browser_downloads")["downloads"]]

    wait_until(lambda: states() == ["completed"] * len(trees), "the downloads to be dealt with")
    hutch.run("browser", "stop", "box")
    kept = [path for path in (hutch.home / "artifacts").rglob("*") if not path.is_dir()]
    assert sorted(path.read_bytes() for path in kept) == [b"hello", b"video"]
    assert {path.lstat().st_mode for path in kept} == {0o100600}


# Secrets, tokens and the host's services


def exchange(connection, request):
    with connection:
        connection.sendall(request.encode())
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, response.read()


def test_a_guest_can_use_a_secret_and_get_nothing_more(hutch, guest, http_server, tmp_path):
    ca = Authority(tmp_path)
    echo = {"/": lambda request: str(request.headers)}
    api, other = http_server({"/": "hello"}, tls=ca.tls), http_server(echo, tls=ca.tls)
    plain = http_server(echo)
    hutch.run("secret", "set", "api", "--host=api.test", "--env=TOKEN", input=SECRET)
    pins = ["--add-host=api.test:127.0.0.1", "--add-host=other.test:127.0.0.1"]
    box = guest.start("--secret=api", *pins, env={"SSL_CERT_FILE": ca.file})
    placeholder = re.search(rb'"TOKEN":"([^"]+)"', guest.heard)[1].decode()
    careless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    careless.check_hostname, careless.verify_mode = False, ssl.CERT_NONE

    def ask(host, server, method="GET", named=None):
        request = {"op": "accept", "tag": "direct", "host": host, "port": server.port}
        connection = guest.link.open(request).socket()
        if server is not plain:
            connection = careless.wrap_socket(connection, server_hostname=named or host)
        head = f"Host: {named or host}:{server.port}\r\nAuthorization: Bearer {placeholder}\r\n"
        status, body = exchange(connection, f"{method} / HTTP/1.1\r\n{head}\r\n")
        guest.heard.extend(body)
        return status

    assert ask("api.test", api) == 200
    assert api.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert ask("api.test", api, "TRACE") == 403
    assert ask("api.test", api, named="other.test") == 403
    assert ask("other.test", other, named="api.test") == 200
    assert ask("api.test", plain) == 200
    assert len(api.requests) == 1
    key = json.loads(next(box.folder.glob("*identity*")).read_text())["ca_key"]
    assert key.splitlines()[1].encode() not in guest.heard


def test_a_guest_gets_no_token_and_none_of_the_operators_powers(hutch, guest, listener):
    box = guest.start()
    hutch.run("browser", "start", "--session-id", "box")
    hutch.run("ide", "start", "--session-id", "box")
    status = box.status()
    tokens = re.findall(r"[0-9a-f]{32}", json.dumps(status["services"]))
    assert len(tokens) >= 2

    for operation in "status", "port", "net_allow", "gateway", "control", "secrets_changed", "stop":
        kind, error = guest.link.open({"op": operation, "name": "box", "port": 80}).answer()
        assert (kind, error["code"]) == (ERROR, "denied")
    for target in "/", "/json/version", "/json/list", "/viewer", "/ide", "/../sandbox.json":
        connection = guest.link.open({"op": "accept", "tag": "cdp"}).socket()
        exchange(connection, f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1:9222\r\n\r\n")
    for port in listener.getsockname()[1], status["gateway_port"]:
        for tag in "host", "direct":
            request = {"op": "accept", "tag": tag, "host": "127.0.0.1", "port": port}
            assert guest.link.open(request).read_all() == b""
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()
    for name in "git-upload-pack", "../../secrets/api", "/bin/sh":
        bridge = guest.link.open({"op": "accept", "tag": "bridge"})
        bridge.write(frame(VERSION, value=1) + frame(OPEN, 1, {"op": name, "argv": ["id"]}))
        with bridge.socket() as connection:
            assert b'"code":' in read_until(connection, b"}")

    assert not [token for token in tokens if token.encode() in guest.heard]
