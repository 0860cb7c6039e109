"""Where Hutch's cgroups would appear: below those of its caller."""

import contextlib
import os
import tempfile
from pathlib import Path

CONTROLLERS = {"memory", "cpu", "pids"}


def own_folders():
    """This process's folder in cgroup v2, and in each v1 hierarchy that Hutch uses."""
    paths = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        paths |= dict.fromkeys(names.split(","), path)
    folders = []
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        head, _, tail = line.partition(" - ")
        root, point = head.split()[3:5]
        kind, *_, options = tail.split()
        names = {"cgroup2": {""}, "cgroup": CONTROLLERS & set(options.split(","))}.get(kind)
        if names and (path := Path(paths[min(names)])).is_relative_to(root):
            folders.append(point / path.relative_to(root))
    return folders


def below(folder):
    """The groups of this user below `folder`, the deepest first."""
    found = []
    for parent, names, _ in os.walk(folder, topdown=False):
        for group in (Path(parent, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if group.stat().st_uid == os.geteuid():
                    found.append(group)
    return found


@contextlib.contextmanager
def private_groups():
    """For root, new groups to work in, which set its sandboxes' groups apart from anybody else's.

    With v2 alone there are none, as a group that has processes cannot pass controllers on.
    """
    parents = own_folders() if os.geteuid() == 0 else []
    groups = []
    try:
        for parent in parents if len(parents) > 1 else []:
            groups.append(Path(tempfile.mkdtemp(prefix="hutch-soak-", dir=parent)))
        yield groups
    finally:
        for group in groups:
            for folder in [*below(group), group]:
                folder.rmdir()
