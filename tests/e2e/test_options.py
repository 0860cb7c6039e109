"""What follows from the option table: the SDKs' types, and what is closed to callers."""

import ast
import json
import re
from pathlib import Path

import pytest

SDK = Path(__file__).parents[2] / "sdk"
STARTS = {
    "SandboxOptions": "/v1/sandboxes",
    "DesktopOptions": "/v1/desktops",
    "BrowserOptions": "/v1/browsers",
}
PYTHON_TYPES = {"boolean": "bool", "integer": "int", "string": "str"}
PYTHON_TYPES |= {"array": "list[str]", "object": "dict[str, str]"}
TYPESCRIPT_TYPES = {"boolean": "boolean", "integer": "number", "string": "string"}
TYPESCRIPT_TYPES |= {"array": "string[]", "object": "Record<string, string>"}
# The SDKs take numbers for these, and send them as text.
CONVERTED = {"host_port", "cpus", "pids"}


@pytest.fixture
def table(server):
    """The options of each type, with their schemas. `file` is not one of a sandbox."""
    paths = server.json("GET", "/openapi.json")["paths"]
    options = {}
    for name, path in STARTS.items():
        schema = paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"]
        options[name] = {key: each for key, each in schema["properties"].items() if key != "file"}
    return options


def test_the_python_sdk_has_the_tables_options(table):
    tree = ast.parse((SDK / "python/src/hutch/options.py").read_text())
    classes = {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}
    typed = {}
    for name, options in table.items():
        members = [node for node in classes[name] if isinstance(node, ast.AnnAssign)]
        typed |= {node.target.id: ast.unparse(node.annotation) for node in members}
        assert typed.keys() - {"keep"} == options.keys()
        for key in options.keys() - CONVERTED:
            choices = options[key].get("enum")
            wanted = f"Literal{choices}" if choices else PYTHON_TYPES[options[key]["type"]]
            assert typed[key] == wanted, key


def test_the_typescript_sdk_has_the_tables_options(table):
    text = (SDK / "typescript/src/types.ts").read_text()
    spelt = {"profile_id": "profile", "profile_mode": "profile", "live": "mode"}
    typed = {}
    for name, options in table.items():
        body = re.search(rf"interface {name}\b.*?\n}}", text, re.DOTALL)[0]
        for key, kind in re.findall(r"^  (\w+)\?: (.*);$", body, re.MULTILINE):
            typed[re.sub("([A-Z])", r"_\1", key).lower()] = kind
        assert typed.keys() - {"keep"} == {spelt.get(key, key) for key in options}
        for key in options.keys() - CONVERTED - spelt.keys() - {"size"}:
            choices = " | ".join(map(json.dumps, options[key].get("enum", [])))
            assert typed[key] == (choices or TYPESCRIPT_TYPES[options[key]["type"]]), key


def test_a_runtime_class_closes_a_sandbox_to_callers(hutch, server):
    hutch.start("mine")
    hutch.run("stop", "mine")
    assert "restricted" not in server.json("GET", "/v1/sandboxes/mine")
    # Only a cluster takes the option, and the policy goes by what is stored.
    stored = hutch.home / "sandboxes/mine/sandbox.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"runtime_class": "runc"}))
    assert "a runtime class" in server.json("GET", "/v1/sandboxes/mine")["restricted"]
    server.error("POST", "/v1/sandboxes", {"name": "mine"}, status=403)
