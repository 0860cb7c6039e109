"""The guides, each followed from top to bottom in one shell."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.browser import Picture
from harness.repos import make_checkout
from harness.tools import needs

TOP = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def programs(tmp_path):
    """A folder at the front of PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    return folder


def add_program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\nset -e\n{script}\n")
    (folder / name).chmod(0o755)


def follow(hutch, guide, folder, programs, typed="", **variables):
    blocks = BLOCK.findall((TOP / f"docs/guide-{guide}.md").read_text())
    script = "".join(
        text if language == "sh" else f"python3 - <<'END'\n{text}END\n" for language, text in blocks
    )
    result = subprocess.run(
        [
            "bash",
            "-euo",
            "pipefail",
            "-c",
            f"trap 'kill $(jobs -p) 2>&- || :; wait' EXIT\n{script}",
        ],
        cwd=folder,
        env=hutch.env | {"PATH": f"{programs}:{hutch.env['PATH']}"} | variables,
        input=typed,
        capture_output=True,
        text=True,
        timeout=170,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert hutch.json("ls") == []
    return result.stdout


def test_a_coding_agent_on_my_repository(hutch, tmp_path, programs):
    checkout = make_checkout(hutch, tmp_path)
    agent = """git switch --quiet --create contributing
        echo "$ANTHROPIC_API_KEY $GH_TOKEN" > CONTRIBUTING.md
        git add . && git commit --quiet -m 'Say how to contribute'"""
    add_program(programs, "claude", agent)
    token = "github_pat_" + "A" * 82
    follow(
        hutch, "coding-agent", checkout.path, programs, token, ANTHROPIC_API_KEY="sk-ant-0123456"
    )
    seen = (checkout.path / "CONTRIBUTING.md").read_text()
    assert re.fullmatch(r"hutch-anthropic-\w+ hutch-github-\w+\n", seen)
    assert checkout.git("remote") == "origin"


def test_a_browser_for_my_agent(hutch, tmp_path, programs):
    add_program(programs, "claude", 'shift 4; printf "%s\\n" "$@" > server')
    printed = follow(hutch, "browser", tmp_path, programs, BROWSER="true")
    assert re.search(r'button \\"Greet\\" \[ref=\w+\]', printed)
    assert Picture((tmp_path / "page.png").read_bytes()).size == (1280, 800)
    assert (tmp_path / "server").read_text().split() == ["hutch", "mcp", "web"]
    assert "/view/" in printed
    assert [profile["id"] for profile in hutch.json("profile", "ls")] == ["work"]


def test_sandboxes_from_my_program(hutch, tmp_path, programs):
    needs("python-packages")
    shutil.copytree(TOP / "sdk/python", tmp_path / "sdk/python")
    add_program(programs, "python3", 'exec /tmp/python/bin/python "$@"')
    site = str(tmp_path / "site")
    # pip reads a false value of this variable as --no-build-isolation.
    pip = {
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_TARGET": site,
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
    }
    printed = follow(hutch, "program", tmp_path, programs, PYTHONPATH=site, **pip)
    assert "\n0 42\n" in printed
    assert re.findall(r"prepared\n(\d)\n\n", printed) == ["0", "1", "2"]
    assert json.dumps("Linux\n") in printed
