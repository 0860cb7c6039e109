"""No argument is ignored and no failed write is silent: on the command line, and over REST."""

import gzip
import os

import pytest

from harness.server import Server

BOX = "/v1/sandboxes/box"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("start --net none --net public", "--net: it is given twice"),
        ("start -e A=1 -e A=hidden", "A is given twice"),
        ("run --timeout 1s --timeout 2s -- true", "--timeout: it is given twice"),
        ("status one two", '"two"'),
        ("--version ls", "--version"),
        ("start --kit-arg a=b", '"a"'),
        ("serve --tls-key key.pem", "--tls-cert"),
        ("serve --private --listen 127.0.0.1:0", "--listen"),
        ("serve --private --max-sandboxes 1", "--max-sandboxes"),
        ("serve --allow-mount /tmp:/data", "/tmp:/data"),
        ("serve --allow-host-port ssh", "--allow-host-port ssh"),
        ("serve --allow-secret OpenAI", "--allow-secret OpenAI"),
        ("serve --allow-on nowhere", "--allow-on nowhere"),
    ],
)
def test_a_word_that_would_have_no_effect_is_refused(hutch, words, cause):
    message = hutch.error(*words.split(), status=2)["message"]
    assert cause in message and "hidden" not in message
    assert hutch.json("ls") == []


def test_the_same_value_may_be_given_twice(hutch):
    twice = ["--timeout", "1m", "--timeout", "60s", "-e", "A=1", "-e", "A=1"]
    assert hutch.run("run", *twice, "--", "printenv", "A").stdout == "1\n"


def test_output_that_cannot_be_written_is_a_failure(hutch, sandbox):
    reader, closed_pipe = os.pipe()
    os.close(reader)
    with open("/dev/full", "wb") as full, open(closed_pipe, "wb") as pipe:
        for words in (
            "ls",
            "tools --json",
            "--help",
            "status box",
            "status absent --json",
            "image ls --json",
            "serve --listen 127.0.0.1:0",
        ):
            result = hutch.run(*words.split(), stdout=full, status=1)
            assert "cannot write" in result.stderr, words
            assert hutch.run(*words.split(), stdout=pipe, status=None).returncode != 0, words


def test_rest_refuses_what_it_would_pass_over(hutch, sandbox):
    other = hutch.start("other")
    sandbox.sh("echo old > f")
    file = f"{BOX}/files?path=f"
    with Server(hutch, "--trust") as server:
        for method, path, body, headers, cause in [
            ("POST", f"{BOX}/stop", {"name": "other"}, {}, "twice"),
            ("POST", f"{BOX}/tools/file_list", {"name": "other"}, {}, "twice"),
            ("POST", f"{BOX}/tools/file_list?path=/", {"path": "/tmp"}, {}, "twice"),
            ("PUT", f"{file}&path=g", b"new", {}, "twice"),
            ("GET", "/v1/sandboxes", {"state": "running"}, {}, "state"),
            ("DELETE", BOX, {"dry_run": True}, {}, "dry_run"),
            ("DELETE", f"{BOX}?more=other", None, {}, "more"),
            ("POST", "/v1/sandboxes", {"spare": True}, {}, "spare"),
            ("POST", f"{BOX}/exec", {"command": "rm f", "rows": 5}, {}, "tty"),
            ("PUT", file, gzip.compress(b"new"), {"Content-Encoding": "gzip"}, "Content-Encoding"),
            ("PUT", file, b"new", {"Content-Range": "bytes 4-6/7"}, "Content-Range"),
            ("PUT", file, b"new", {"If-None-Match": "*"}, "If-None-Match"),
            ("DELETE", BOX, None, {"If-Match": '"1"'}, "If-Match"),
        ]:
            error = server.error(method, path, body, headers=headers, status=400)
            assert cause in error["message"], path
    assert sandbox.sh("cat *") == "old\n" and other.status()["state"] == "running"


def test_a_trusted_callers_variable_replaces_the_servers(hutch):
    with Server(hutch, "--trust", "-e", "A=1", "-e", "B=1") as server:
        server.json("POST", "/v1/sandboxes", {"name": "box", "env": {"A": "2"}})
    assert hutch.run("exec", "box", "--", "printenv", "A", "B").stdout == "2\n1\n"
