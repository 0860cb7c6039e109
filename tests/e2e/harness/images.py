"""Small images for tests, made of Debian's static BusyBox."""

import ctypes
import io
import subprocess
import tarfile
from pathlib import Path

BUSYBOX = Path("/bin/busybox")
PR_SET_NO_NEW_PRIVS = 38


def entry(name, content=None, **fields):
    """A file if it has content, and else a folder. `fields` are TarInfo's, such as type or uid."""
    info = tarfile.TarInfo(name)
    data = content.encode() if isinstance(content, str) else content
    info.type, info.mode = (tarfile.DIRTYPE, 0o755) if data is None else (tarfile.REGTYPE, 0o644)
    info.size = len(data or b"")
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def tar_of(entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data) if data else None)
    return out.getvalue()


def busybox_entries():
    applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    return [
        entry("bin"),
        entry("etc"),
        entry("bin/busybox", BUSYBOX.read_bytes(), mode=0o755),
        *(symlink(f"bin/{name}", "busybox") for name in applets if name != "busybox"),
        entry("etc/passwd", "root:x:0:0:root:/root:/bin/sh\n"),
        entry("etc/group", "root:x:0:\n"),
    ]


def import_tiny(hutch, name="tiny", extra=(), force=False, **options):
    """Imports BusyBox and the `extra` entries as a root filesystem."""
    archive = tar_of([*busybox_entries(), *extra])
    flags = ["--force"] if force else []
    return hutch.json("image", "import", "-", name, *flags, input=archive, **options)


def with_one_id():
    """As preexec_fn of the command that adds an image: newuidmap cannot work, so it gets one id."""
    assert ctypes.CDLL(None).prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
