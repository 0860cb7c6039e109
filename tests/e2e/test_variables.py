"""Variables that no program could be given are refused before anything is made."""

import json

import pytest

ONE_HUGE = {"BIG": "x" * 200_000}
MANY = {f"BIG{n}": "x" * 100_000 for n in range(6)}
MORE = {name + "B": value for name, value in MANY.items()}


def write_kit(folder, variables):
    spec = {"schemaVersion": "2", "kind": "mixin", "name": "big"}
    (folder / "spec.yaml").write_text(json.dumps(spec | {"environment": {"variables": variables}}))
    return folder


@pytest.mark.parametrize("source", ["kit", "file", "app", "flags", "kit and flags"])
def test_they_are_refused_from_every_source(hutch, tmp_path, source):
    file = tmp_path / "computer.yaml"
    app = {"name": "web", "command": "true", "env": ONE_HUGE}
    file.write_text(json.dumps({"apps": [app]} if source == "app" else {"env": ONE_HUGE}))
    options = {
        "kit": lambda: ["--kit", write_kit(tmp_path, ONE_HUGE)],
        "file": lambda: ["-f", file],
        "app": lambda: ["-f", file],
        "flags": lambda: [f"-e{name}" for name in MANY | MORE],
        "kit and flags": lambda: ["--kit", write_kit(tmp_path, MORE), *(f"-e{n}" for n in MANY)],
    }[source]()
    error = hutch.error("start", "box", *options, env=MANY | MORE)
    assert error["code"] == "too_large" and "BIG" in error["message"]
    assert not (hutch.home / "sandboxes/box").exists()


def test_rest_refuses_them_and_takes_the_largest_that_works(hutch, server):
    error = server.error("POST", "/v1/sandboxes", {"name": "box", "env": ONE_HUGE}, status=413)
    assert "BIG" in error["message"] and hutch.json("ls") == []
    largest = "x" * ((128 << 10) - len("BIG=\0"))
    server.json("POST", "/v1/sandboxes", {"name": "box", "env": {"BIG": largest}})
    assert hutch.run("exec", "box", "--", "printenv", "BIG").stdout == largest + "\n"
    command = {"argv": ["true"], "env": ONE_HUGE}
    assert "BIG" in server.error("POST", "/v1/sandboxes/box/exec", command, status=413)["message"]


def test_labels_that_differ_from_an_existing_sandboxs_are_not_passed_over(server):
    server.json("POST", "/v1/sandboxes", {"name": "box", "labels": {"job": "a"}})
    other = {"name": "box", "labels": {"job": "b"}}
    assert "job" in server.error("POST", "/v1/sandboxes", other, status=409)["message"]
