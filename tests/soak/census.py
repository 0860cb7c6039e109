"""Counts all that Hutch could leave behind, so that two counts can be compared."""

import contextlib
import os
import re
import time
from collections import Counter
from pathlib import Path

from harness import processes, wait_until

from . import cgroups

# The state folder, XDG_RUNTIME_DIR and HOME are all in /tmp.
FOLDERS = ["/tmp", "/var/tmp", "/dev/shm"]
# What a state folder keeps once it is empty again.
SKELETON = re.compile(
    r".*/state(/(sandboxes|artifacts|profiles|secrets(/sandboxes)?"
    r"|images(/(lock|names|blobs|tmp|layers(/[^/]+)?))?))?"
)
SETTLE_SECONDS = 20


def our_processes():
    """All below the enclosure, zombies included, but for this one."""
    everything, found, parents = processes.everything(), [], {os.getppid()}
    while children := [process for process in everything if process.parent in parents]:
        found += children
        parents = {child.pid for child in children}
    return [process for process in found if process.pid != os.getpid()]


def _descriptors(pid):
    try:
        return len(os.listdir(f"/proc/{pid}/fd"))
    except PermissionError:
        # It is not dumpable. Before Linux 6.2 the size is 0, and only the table's growth shows.
        return os.stat(f"/proc/{pid}/fd").st_size or status_figure(pid, "FDSize")


def _mounts(pid):
    return [line.split()[4] for line in Path(f"/proc/{pid}/mountinfo").read_text().splitlines()]


def _files():
    for folder in FOLDERS:
        for parent, folders, files in os.walk(folder):
            paths = (f"{parent}/{name}" for name in folders + files)
            yield from (path for path in paths if not SKELETON.fullmatch(path))


def status_figure(pid, name):
    return int(re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def count():
    """How many there are of each (kind, description)."""
    found = Counter(("file", path) for path in _files())
    found.update(("mount", point) for point in _mounts("self"))
    for folder in cgroups.own_folders():
        found.update(("cgroup", str(group)) for group in cgroups.below(folder))
    for process in our_processes():
        who = f"{process.name} ({process.pid})"
        found["zombie" if process.state == "Z" else "process", who] = 1
        with contextlib.suppress(OSError):  # It has ended, which the next count will show.
            found["mount", f"in {who}"] = len(_mounts(process.pid))
            found["descriptor", f"of {who}"] = _descriptors(process.pid)
    return found


def steady_count():
    """Waits until what an earlier command set off, such as a closing connection, is over."""
    counts = []

    def is_steady():
        counts.append(count())
        return counts[-3:] == counts[-1:] * 3

    wait_until(is_steady, "a steady census")
    return counts[-1]


def leaks_since(before, patience=SETTLE_SECONDS):
    """What is there beyond `before`, and stays for `patience` seconds."""
    deadline = time.monotonic() + patience
    while (leaks := count() - before) and time.monotonic() < deadline:
        time.sleep(0.05)
    return leaks
