"""`hutch call` and `hutch tools`, and the checking of every tool's arguments."""

import pytest

SAMPLES = {"string": "a", "integer": 1, "number": 1, "boolean": True, "object": {"a": "b"}}


def sample(schema):
    """A value that fits the schema."""
    schema = schema.get("anyOf", [schema])[0]
    if schema["type"] == "array":
        return [sample(schema["items"])] * schema.get("minItems", 1)
    return schema.get("enum", [SAMPLES[schema["type"]]])[0]


def required(schema):
    return {name: sample(schema["properties"][name]) for name in schema.get("required", [])}


@pytest.fixture(scope="module")
def box(module_hutch):
    return module_hutch.start("box")


@pytest.fixture(scope="module")
def schemas(module_hutch):
    return {tool["name"]: tool["input_schema"] for tool in module_hutch.json("tools")}


def check_refused(box, tool, arguments, parameter, *codes):
    error = box.refusal(tool, **arguments)
    assert error["code"] in codes, (tool, parameter, error)
    assert error["message"].startswith(f"{parameter}:") or f'"{parameter}"' in error["message"]


def test_the_list_shows_every_tool_and_parameter(box, schemas):
    text = box.hutch.run("tools").stdout
    assert {"computer_click", "browser_read", "shell_exec"} <= schemas.keys()
    for tool, schema in schemas.items():
        assert f"{tool}: " in text
        assert all(f"  {name}" in text for name in schema["properties"])


def test_every_listed_tool_is_bound(box, schemas):
    for tool, schema in schemas.items():
        if tool.startswith(("computer_", "browser_")):
            assert "no browser is running" in box.refusal(tool, **required(schema))["message"], tool
    box.call("file_write", **required(schemas["file_write"]))
    for tool in schemas:
        if not tool.startswith(("computer_", "browser_")):
            assert box.call(tool, **required(schemas[tool]))


def test_missing_wrong_and_unknown_arguments_are_named(box, schemas):
    for tool, schema in schemas.items():
        good = required(schema)
        check_refused(box, tool, good | {"bogus": 1}, "bogus", "invalid_argument")
        for name in good:
            check_refused(box, tool, good | {name: None}, name, "invalid_argument")
        for name in schema["properties"]:
            check_refused(box, tool, good | {name: [{}]}, name, "invalid_argument")


def test_oversized_arguments_are_named(box, schemas):
    longest = {"content": 16 << 20, "stdin": 8 << 20, "url": 2 << 20}
    for tool, schema in schemas.items():
        for name, kind in schema["properties"].items():
            value = sample(kind)
            if isinstance(value, str) and "enum" not in kind:
                value, code = "a" * (longest.get(name, 1 << 20) + 1), "too_large"
            elif isinstance(value, list):
                value, code = value * 1001, "invalid_argument" if name == "region" else "too_large"
            elif kind["type"] in ("integer", "number"):
                value, code = 1 << 60, "invalid_argument"
            else:
                continue
            check_refused(box, tool, required(schema) | {name: value}, name, code)


def test_arguments_come_from_the_command_line_or_stdin(box):
    arguments = '{"command":\r\n"echo hi"}\r\n'
    for words, piped in [([arguments], None), (["-"], "\ufeff" + arguments)]:
        result = box.hutch.run("call", "box", "shell_exec", *words, input=piped)
        assert result.json()["stdout"] == "hi\n"
    assert box.hutch.run("call", "box", "file_list").json()["path"] == "/workspace"


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["box", "file_list", "{"], "invalid_argument"),
        (["box", "file_list", "[]"], "invalid_argument"),
        (["box", "stop"], "not_found"),
        (["other", "file_list"], "not_found"),
    ],
)
def test_a_bad_call_is_refused(box, words, code):
    assert box.hutch.error("call", *words, status=None)["code"] == code
    assert box.status()["state"] == "running"
