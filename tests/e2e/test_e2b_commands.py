"""E2B's commands and terminals, through the unmodified SDK."""

from harness.node import run_node


def test_commands(hutch, server):
    variables = {
        "E2B_API_URL": server.url,
        "E2B_SANDBOX_URL": server.url,
        "E2B_API_KEY": server.key,
    }
    assert run_node("e2b_commands.js", env=hutch.env | variables) == {"passed": 6}
