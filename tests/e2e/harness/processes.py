"""The processes that this pytest worker started, however far they have detached."""

import contextlib
import ctypes
import os
import re
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
CLONE_NEWUSER = 0x10000000


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    state: str


def adopt_orphans():
    """Keeps daemons below this worker, which tells them from those of parallel workers."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def be_inspectable():
    """A preexec_fn. A keeper is not dumpable, but the owner of its user namespace can look in."""
    user, group = os.geteuid(), os.getegid()
    assert ctypes.CDLL(None).unshare(CLONE_NEWUSER) == 0
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def find(pid):
    """The process with this id, zombie or not, or None."""
    try:
        stat = Path(f"/proc/{pid}/stat").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return None
    name, _, rest = stat.partition("(")[2].rpartition(")")
    state, parent = rest.split()[:2]
    return Process(pid, int(parent), name, state)


def alive(pid):
    """Whether the process runs. An adopted one stays in /proc as a zombie after its end."""
    process = find(pid)
    return process is not None and process.state not in "ZX"


def everything():
    found = (find(int(entry)) for entry in os.listdir("/proc") if entry.isdigit())
    return [process for process in found if process]


def descendants(pid=None, *, name=None, excluding=()):
    """The live processes below `pid` (this worker), without the trees of the `excluding` ids."""
    candidates = [process for process in everything() if process.pid not in excluding]
    found = []
    parents = {pid or os.getpid()}
    while children := [process for process in candidates if process.parent in parents]:
        found += children
        parents = {child.pid for child in children}
    return [each for each in found if each.state not in "ZX" and name in (None, each.name)]


def reap_daemons():
    """Collects Hutch's adopted processes. Those that a test started are its own to wait for."""
    for process in everything():
        if process.parent == os.getpid() and process.name.startswith("hutch-"):
            with contextlib.suppress(ChildProcessError):
                os.waitpid(process.pid, os.WNOHANG)


def peak_memory(pid):
    """The most that the process has had resident, in bytes; 0 once it has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    peak = re.search(r"^VmHWM:\s+(\d+) kB", status, re.MULTILINE)
    return int(peak[1]) * 1024 if peak else 0
