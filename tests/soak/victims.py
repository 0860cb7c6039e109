"""Finds a sandbox's processes by the locks that they hold, and kills them."""

import contextlib
import fcntl
import os
import select
import signal
import struct
from pathlib import Path

FLOCK = struct.Struct("hhqqi4x")
# As in src/host/sandbox/keeper_lock.h and src/model/protocol/launch.h.
LOCKS = {"monitor": ("lock", 1), "keeper": ("lock", 2), "guest": ("local/guest.lock", 1)}
DEATH_SECONDS = 30


def _locker(folder, role):
    name, byte = LOCKS[role]
    with contextlib.suppress(FileNotFoundError), open(folder / name) as file:
        question = FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0)
        kind, *_, pid = FLOCK.unpack(fcntl.fcntl(file, fcntl.F_GETLK, question))
        return pid if kind != fcntl.F_UNLCK else None


def _young_guest(folder):
    """Until it is PID 1 it holds no lock, and is the monitor's other child."""
    monitor, keeper = _locker(folder, "monitor"), _locker(folder, "keeper")
    with contextlib.suppress(OSError):
        children = Path(f"/proc/{monitor}/task/{monitor}/children").read_text().split()
        return keeper and next((int(pid) for pid in children if int(pid) != keeper), None)


def find(home, pattern, *roles):
    """The id of each role's process in a sandbox whose name fits, if it has them all just now."""
    with contextlib.suppress(FileNotFoundError):
        for folder in home.glob(f"sandboxes/{pattern}"):
            pids = [_locker(folder, r) or (r == "guest" and _young_guest(folder)) for r in roles]
            if all(pids):
                return pids
    return None


def _has_ended(pidfd, seconds=0):
    return bool(select.select([pidfd], [], [], seconds)[0])


def kill(pids, command):
    """Returns whether all were alive for it while `command` ran too, once they are dead."""
    with contextlib.ExitStack() as stack:
        pidfds = []
        try:
            for pid in pids:
                pidfds.append(os.pidfd_open(pid))
                stack.callback(os.close, pidfds[-1])
            if any(map(_has_ended, pidfds)) or command.poll() is not None:
                return False
            for pidfd in pidfds:
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        except ProcessLookupError:
            return False
        assert all(_has_ended(pidfd, DEATH_SECONDS) for pidfd in pidfds), "SIGKILL had no effect"
        return True
