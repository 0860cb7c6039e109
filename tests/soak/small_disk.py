"""A tmpfs that can be left with any number of free blocks or inodes."""

import contextlib
import ctypes
import os
from pathlib import Path

from harness import wait_until

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_REMOUNT, MS_BIND = 32, 4096

libc = ctypes.CDLL(None, use_errno=True)


def enter_own_mount_namespace():
    """An ordinary user's programs still run without capabilities, but have no subordinate ids."""
    uid, gid = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if uid else 0)) != 0:
        raise OSError(ctypes.get_errno(), "cannot create a mount namespace")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
        if libc.mount(b"/dev/null", b"/etc/subuid", None, ctypes.c_ulong(MS_BIND), None) != 0:
            raise OSError(ctypes.get_errno(), "cannot cover /etc/subuid")


def mount_tmpfs(path, options="", flags=0):
    return libc.mount(b"none", bytes(path), b"tmpfs", ctypes.c_ulong(flags), options.encode()) == 0


class SmallDisk:
    def __init__(self, path, blocks, inodes):
        self.path, self.sizes = path, {"blocks": blocks, "inodes": inodes}
        enter_own_mount_namespace()
        path.mkdir()
        if not mount_tmpfs(path, f"mode=0700,nr_blocks={blocks},nr_inodes={inodes}"):
            raise OSError(ctypes.get_errno(), "cannot mount a tmpfs")

    def _shrink(self, resource, room):
        """The kernel refuses if more has come into use meanwhile."""
        use = os.statvfs(self.path)
        used = use.f_blocks - use.f_bfree if resource == "blocks" else use.f_files - use.f_ffree
        return mount_tmpfs(self.path, f"nr_{resource}={used + room}", MS_REMOUNT)

    @contextlib.contextmanager
    def leaving(self, room, resource):
        """Inside, only `room` of the "blocks" or "inodes" are free."""
        wait_until(lambda: self._shrink(resource, room), "the tmpfs to shrink")
        try:
            yield
        finally:
            if not mount_tmpfs(self.path, f"nr_{resource}={self.sizes[resource]}", MS_REMOUNT):
                raise OSError(ctypes.get_errno(), "cannot enlarge the tmpfs")
