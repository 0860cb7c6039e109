"""Runs and times programs."""

import functools
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

DEADLINE_SECONDS = 120
NO_INPUT_OR_OUTPUT = [
    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
]


@functools.cache
def locate(program: str) -> str:
    return shutil.which(program) or sys.exit(f"{program} is not installed")


def timed(program: str, *args: str | Path) -> float:
    """The seconds from spawn to exit of a program that must succeed.

    It calls posix_spawn itself: what `subprocess` adds would flatter every ratio.
    """
    path, environment = locate(program), dict(os.environb)
    began = time.perf_counter()
    pid = os.posix_spawn(path, (program, *args), environment, file_actions=NO_INPUT_OR_OUTPUT)
    pidfd = os.pidfd_open(pid)
    has_ended = select.select([pidfd], [], [], DEADLINE_SECONDS)[0]
    seconds = time.perf_counter() - began
    os.close(pidfd)
    if not has_ended:
        os.kill(pid, signal.SIGKILL)
    if status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        sys.exit(f"{program} {' '.join(map(str, args)):.200} failed with status {status}")
    return seconds


def hutch(*args: str | Path) -> float:
    """Runs `hutch`, and returns the seconds that it took."""
    return timed("hutch", *args)


def hutch_json(*args: str | Path) -> Any:
    return json.loads(subprocess.check_output(["hutch", *args, "--json"], timeout=DEADLINE_SECONDS))
