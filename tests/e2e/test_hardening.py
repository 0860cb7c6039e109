"""The installed programs have the hardening that cmake/flags.cmake asks for."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PREFIX = Path(shutil.which("hutch")).parent.parent
FILES = [PREFIX / "bin/hutch", *sorted((PREFIX / "libexec/hutch").glob("hutch-*"))]


def readelf(*args):
    return subprocess.run(["readelf", "-W", *args], check=True, capture_output=True).stdout.decode()


def test_every_program_is_looked_at():
    assert {"hutch-keeper", "hutch-guest", "hutch-serve", "hutch-secrets"} < {f.name for f in FILES}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_hardening(file):
    layout = readelf("--file-header", "--segments", "--dynamic", file)
    assert re.search(r"Type:\s+DYN", layout), "it can be loaded at any address"
    assert "GNU_RELRO" in layout and "BIND_NOW" in layout, "its relocations become read-only"
    assert re.search(r"GNU_STACK.* RW ", layout), "its stack cannot be run"
    assert not re.search(r"LOAD.* RWE", layout) and "TEXTREL" not in layout

    symbols = readelf("--symbols", file)
    assert "__stack_chk_fail" in symbols
    # The sanitizers check these calls themselves.
    assert "__asan_init" in symbols or re.search(r" __\w*(printf|cpy)_chk\b", symbols)

    # A static program has those symbols from the C library in any case.
    units = readelf("--debug-dump=info", "--dwarf-depth=1", file)
    ours = [line for line in units.splitlines() if "DW_AT_producer" in line and "GNU C11" in line]
    assert ours
    for line in ours:
        assert "-fstack-protector-strong" in line and "-fstack-clash-protection" in line, line
