"""The tools that apt cannot install, which only CI insists on."""

import os

import pytest


def needs(tool):
    """Skips the test if tests/run found the tool lacking, which in CI it never does."""
    if tool in os.environ.get("HUTCH_TEST_LACKING", "").split():
        pytest.skip(f"{tool} is lacking")


def code_server():
    needs("code-server")
    return "/tmp/code-server/bin/code-server"
