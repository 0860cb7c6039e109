"""What the tests against a hostile guest share."""

import os
import re

from harness import processes, wait_until

SECRET = "s3cret-8d02be51aa"
CANARY = "canary-61c7f0e3b9"
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MIB = 1 << 20


def crashes(hutch):
    logs = "".join(path.read_text() for path in hutch.home.glob("sandboxes/*/keeper.log"))
    assert not CONTROLS.search(logs)
    return re.findall(r"Z the keeper .*", logs)


class Keeper:
    """The keeper of a sandbox, and what it has used since this was made."""

    def __init__(self, box):
        self.box = box
        self.pid = box.status()["keeper_pid"]
        self._memory, self._descriptors = processes.peak_memory(self.pid), self.descriptors()

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def assert_well(self, grown_mib=32):
        status = self.box.status()
        assert (status["state"], status["keeper_pid"]) == ("running", self.pid)
        assert processes.peak_memory(self.pid) - self._memory < grown_mib * MIB
        wait_until(lambda: self.descriptors() <= self._descriptors + 2, "descriptors to be closed")
        assert sum(path.lstat().st_size for path in self.box.folder.rglob("*")) < 6 * MIB


def assert_clear(result):
    """It ended by itself, gave a reason if it failed, and let no control character through."""
    assert result.returncode >= 0, result
    assert not CONTROLS.search(result.stdout + result.stderr), result
