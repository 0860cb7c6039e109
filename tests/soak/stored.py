"""Reads the state folder itself, beside what docs/stored-data.md says that it holds."""

import hashlib
import json
import os
import re

# What a workload or Chromium fills. The scenarios check that through Hutch.
FOREIGN = re.compile(
    r"sandboxes/[^/]+/local/(home|workspace|upper|work)|images/layers/[^/]+/\w{64}"
    r"|profiles/[^/]+/data"
)
KNOWN = re.compile(
    r"sandboxes/[^/]+/((sandbox|runtime|identity|downloads|lease)\.json|lock|keeper\.(sock|log)"
    r"|sandbox\.json\.reserve|cas-added|permits"
    r"|network\.log(\.1)?|local/(cgroups\.json|guest\.lock|(guest|loans)\.sock))"
    r"|secrets/(sandboxes/[^/]+/)?[^/]+\.json"
    r"|images/(lock|names/[^/]+\.json|blobs/\w{64})"
    r"|profiles/[^/]+/(lock|profile\.json)"
)
# The monitor replaces a keeper that crashes, so only its log tells.
CRASH = re.compile(r"the keeper (exited|was killed by (?!SIGKILL)).*")


def _own_files(home):
    for parent, folders, files in os.walk(home):
        prefix = f"{parent}/".removeprefix(f"{home}/")
        folders[:] = [name for name in folders if not FOREIGN.fullmatch(prefix + name)]
        yield from (prefix + name for name in files)


def _is_whole(path):
    if path.parent.name == "blobs":
        return hashlib.sha256(path.read_bytes()).hexdigest() == path.name
    try:
        return path.suffix != ".json" or "version" in json.loads(path.read_bytes())
    except ValueError:
        return False


def check_log(home, sandbox):
    crash = CRASH.search((home / "sandboxes" / sandbox / "keeper.log").read_text())
    assert not crash, f"in {sandbox}, {crash[0]}"


def check(home):
    """Every file is one that Hutch means to keep, and is whole. No command may be under way."""
    for name in _own_files(home):
        assert KNOWN.fullmatch(name), f"{name} was left in the state folder"
        assert _is_whole(home / name), f"{name} is half written"
    for log in home.glob("sandboxes/*/keeper.log"):
        check_log(home, log.parent.name)
    assert not (scratch := list(home.glob("images/tmp/*"))), f"{scratch} was left"
