"""What a scenario works with: `hutch`, seeded choices, its counts, and where to report."""

import contextlib
import math
import os
import random
import tempfile
from pathlib import Path

from harness import Hutch

from . import census, small_disk

LIMITS = ["--memory", "2G", "--cpus", "2", "--pids", "2048"]


class Runner(Hutch):
    def _hold_logs(self):
        """Holds none: that would keep their blocks in use, and cost a look at every sandbox."""


class Trial:
    def __init__(self, seed, share):
        self.random = random.Random(seed)
        self.share = share
        self.limits = LIMITS if os.geteuid() == 0 else []  # Options for every new sandbox.
        self.notes, self.faults = [], 0

    def perform(self, scenario):
        """Runs the module's `run` between two censuses."""
        folder = Path(tempfile.mkdtemp(dir=Path.home()))
        if hasattr(scenario, "DISK"):
            self.disk = small_disk.SmallDisk(folder / "state", **scenario.DISK)
        self.hutch = Runner(folder)
        self.hutch.env["XDG_RUNTIME_DIR"] = tempfile.mkdtemp(dir=folder)
        with self.census():
            scenario.run(self)

    def fault(self, text):
        print(f"FAULT: {text}", flush=True)
        self.faults += 1

    def count(self, full):
        return math.ceil(full * self.share)

    def fork_random(self):
        """Choices for one step, so that however many it makes, later steps make the same."""
        return random.Random(self.random.getrandbits(64))

    @contextlib.contextmanager
    def census(self):
        before = census.steady_count()
        yield
        for (kind, what), number in census.leaks_since(before).items():
            self.fault(f"leaked: {kind} {what}" + f" x {number}" * (number > 1))

    @contextlib.contextmanager
    def step(self, what, after_fault=None):
        """A failed assertion inside is a fault, and the scenario goes on."""
        try:
            yield
        except AssertionError as failure:
            self.fault(f"{what}: {failure}")
            if after_fault:
                after_fault()


def expect(found, *allowed):
    assert found in allowed, f"expected {' or '.join(map(repr, allowed))}, but found {found!r}"
