"""Runs the scripts in tests/e2e/clients, which can import the packages of package.json."""

import json
import subprocess
from pathlib import Path

from .tools import needs

CLIENTS = Path(__file__).parent.parent / "clients"


def node_command(script, *args):
    if script.startswith("e2b_"):
        needs("node-20")
    return ["node", str(CLIENTS / script), *map(str, args)]


def run_node(script, *args, timeout=90, **options):
    """Runs a script that must succeed, and returns the JSON value that it printed."""
    result = subprocess.run(
        node_command(script, *args), capture_output=True, text=True, timeout=timeout, **options
    )
    assert result.returncode == 0, f"{script} failed:\n{result.stdout}\n{result.stderr}"
    return json.loads(result.stdout)
