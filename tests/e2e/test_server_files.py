"""The server's routes for files, artifacts and logs."""

import contextlib
import hashlib
import os
import random
import socket
from pathlib import Path

from harness.waiting import wait_until

BOX = "/v1/sandboxes/box"


def shell(server, command):
    return server.json("POST", f"{BOX}/tools/shell_exec", {"command": command})["stdout"]


def read(server, path):
    with server.open("GET", path) as response:
        assert response.status == 200
        return response.read()


def test_a_file_larger_than_any_json_body_goes_both_ways(served):
    data = random.Random(1).randbytes(1 << 20) * 40
    path = f"{BOX}/files?path=new/big%20one"
    assert served.json("PUT", path, data) == {"path": "/workspace/new/big one", "size": len(data)}
    assert shell(served, "md5sum <'new/big one'").split()[0] == hashlib.md5(data).hexdigest()
    assert read(served, path) == data

    served.json("PUT", path, iter([b"in ", b"chunks"]))
    assert read(served, path) == b"in chunks"
    served.json("PUT", path, b"")
    assert read(served, path) == b""


def test_an_upload_that_is_cut_short_leaves_the_old_file(served):
    path = f"{BOX}/files?path=kept"
    served.json("PUT", path, b"old")
    fields = f"Host: x\r\nX-API-Key: {served.key}\r\nContent-Length: 9000000"
    head = f"PUT {path} HTTP/1.1\r\n{fields}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", served.port), timeout=60) as client:
        client.sendall(head.encode() + bytes(4000000))
        client.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionResetError):
            assert b" 200 " not in client.recv(100)
    assert read(served, path) == b"old"


def test_what_is_not_a_file_is_refused(served):
    assert "missing" in served.error("GET", f"{BOX}/files?path=missing", status=404)["message"]
    assert "folder" in served.error("GET", f"{BOX}/files?path=/tmp", status=400)["message"]
    assert "device" in served.error("GET", f"{BOX}/files?path=/dev/zero", status=400)["message"]
    assert "folder" in served.error("PUT", f"{BOX}/files?path=/tmp", b"x", status=400)["message"]
    assert "nobody" in served.error("GET", f"{BOX}/files?path=x&user=nobody", status=400)["message"]


def test_artifacts_are_downloads_and_nothing_outside_them_is(served):
    folder = Path(served.json("GET", BOX)["artifacts_dir"])
    (folder / "downloads").mkdir(parents=True)
    page = b"<script>1</script>" * 50000
    (folder / "downloads/a page.html").write_bytes(page)
    (folder.parent / "outside").write_text("private")
    (folder / "link").symlink_to(folder.parent / "outside")
    (folder / "predecessor").write_text("private")
    os.utime(folder / "predecessor", (1, 1))

    listed = served.json("GET", f"{BOX}/artifacts")
    assert [(file["path"], file["size"]) for file in listed] == [
        ("downloads/a page.html", len(page))
    ]
    with served.open("GET", f"{BOX}/artifacts/downloads/a%20page.html") as response:
        assert response.headers["Content-Type"] == "application/octet-stream"
        assert response.headers["Content-Disposition"] == "attachment"
        assert response.read() == page
    for path in [
        "../outside",
        "%2e%2e%2foutside",
        "link",
        "downloads",
        "predecessor",
        folder.parent / "outside",
    ]:
        served.error("GET", f"{BOX}/artifacts/{path}", status=404)


def test_logs(served):
    served.hutch.run("exec", "--detach", "box", "sh", "-c", "echo in the log")
    wait_until(lambda: b"in the log" in read(served, f"{BOX}/logs?service=exec"))

    served.json("POST", f"{BOX}/net/deny", {"rule": "**.test"})
    shell(served, "curl -s http://one.test/; curl -s http://two.test/")
    wait_until(lambda: len(served.json("GET", f"{BOX}/net/log")) == 2)
    assert [entry["host"] for entry in served.json("GET", f"{BOX}/net/log?limit=1")] == ["two.test"]
