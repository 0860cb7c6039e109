"""Usage: generate.py HUTCH FOLDER

Writes the manual's reference pages into FOLDER, from the tables that the program HUTCH prints
and the constants of the source.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import caps

NOTICE = "<!-- `make reference` writes this page. -->"
SHARED = "Options of a new sandbox"


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def escaped(text: str) -> str:
    """As Markdown that shows `text`, but for its spans of code."""
    return re.sub(r"`[^`]*`|[*<\[$]", lambda m: m[0] if len(m[0]) > 1 else "\\" + m[0], text)


def item(name: str, meaning: str) -> str:
    return f"- `{name}`: {escaped(meaning)}."


def sections(help_text: str) -> dict[str, list[tuple[str, str]]]:
    """The lists of a help text by their headings. A long name has its meaning on the next line."""
    return {
        heading: re.findall(r"^  (\S.*?)(?:  +|\n {4,})(\S.*)$", body, re.MULTILINE)
        for heading, body in re.findall(r"^([A-Z][\w -]*):\n((?:  .*\n)+)", help_text, re.MULTILINE)
    }


def command(hutch: str, verb: str, summary: str) -> Iterator[str]:
    help_text = output(hutch, *verb.split(), "--help")
    lists = sections(help_text)
    usage = help_text.partition("\n")[0].removeprefix("Usage: ").replace(" [OPTIONS]", "")
    shared = " Takes [a new sandbox's options](#options-of-a-new-sandbox)." * (SHARED in lists)
    yield f"**`{usage}`** {escaped(summary)}.{shared}"
    rows = [row for heading in lists if heading != SHARED for row in lists[heading]]
    # The usage line says enough about the sandbox's name.
    yield "\n".join(item(*row) for row in rows if row != ("NAME", "The sandbox"))


def commands(hutch: str) -> Iterator[str]:
    yield "# Commands"
    yield "Every command takes `--json`, and `--help` for examples. Options may stand anywhere."
    for group, verbs in sections(output(hutch, "--help")).items():
        if verbs:
            yield f"## {group}"
        for verb, summary in verbs:
            yield from command(hutch, verb, summary)
    yield f"## {SHARED}"
    yield "\n".join(item(*row) for row in sections(output(hutch, "start", "--help"))[SHARED])


def parameter(schema: dict[str, object]) -> str:
    text = str(schema["description"])
    if isinstance(choices := schema.get("enum"), list):
        text += ": " + ", ".join(f"`{choice}`" for choice in choices)
    return text + (f" (default: {schema['default']})" if "default" in schema else "")


def tools(hutch: str) -> Iterator[str]:
    """A parameter that several tools share is explained once."""
    table = json.loads(output(hutch, "tools", "--json"))
    rows = {
        tool["name"]: [(k, parameter(v)) for k, v in tool["input_schema"]["properties"].items()]
        for tool in table
    }
    uses = Counter(row for own in rows.values() for row in own)
    yield "# Tool reference"
    yield "[Tools](tools.md) explains the results. A parameter with `?` may be left out."
    yield "Several tools share these:"
    yield "\n".join(item(*row) for row, count in uses.items() if count > 2)
    family = ""
    for tool in table:
        name, required = tool["name"], tool["input_schema"].get("required", [])
        if family != (family := name.partition("_")[0]):
            yield f"## {family}_*"
        names = ", ".join(key if key in required else f"{key}?" for key, _ in rows[name])
        yield f"**`{name}({names})`** {escaped(tool['description'])}."
        yield "\n".join(item(*row) for row in rows[name] if uses[row] <= 2)


def main(hutch: str, folder: str) -> None:
    pages = {
        "commands": commands(hutch),
        "tool-reference": tools(hutch),
        "caps": iter([caps.page()]),
    }
    for name, blocks in pages.items():
        text = "\n\n".join(block for block in [NOTICE, *blocks] if block)
        Path(folder, f"{name}.md").write_text(text + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
