"""From nothing to a desktop whose wallpaper and panel are drawn."""

import contextlib
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ..processes import wait_for_end
from ..programs import DEADLINE_SECONDS, hutch, locate
from ..report import Ratio, Row
from ..timing import medians

PARTS = ("xfwm4", "xfdesktop", "xfce4-panel")
SUN, BROWSER_ICON = 0xFFE3B8, 0x3B82F6


def await_pixels(path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as rfb:
        rfb.connect(str(path))
        rfb.sendall(b"RFB 003.008\n\1\1")
        rfb.recv(rfb.recv(42, socket.MSG_WAITALL)[-1], socket.MSG_WAITALL)
        deadline = time.monotonic() + DEADLINE_SECONDS

        def colours(x: int, y: int, width: int) -> set[int]:
            rfb.sendall(struct.pack(">5H", 3 << 8, x, y, width, 1))
            pixels = rfb.recv(16 + 4 * width, socket.MSG_WAITALL)[16:]
            return {pixel & 0xFFFFFF for (pixel,) in struct.iter_unpack("<I", pixels)}

        # The same three parts that `desktop start` waits for.
        while not (
            colours(880, 510, 1) == {SUN}
            and colours(10, 778, 1) == {BROWSER_ICON}
            and len(colours(1220, 778, 60)) > 1  # the clock
        ):
            if time.monotonic() > deadline:
                sys.exit("the bare desktop was not drawn")
            time.sleep(0.01)


def bare_start(session: Path) -> float:
    home = tempfile.mkdtemp(dir=session.parent)
    with contextlib.ExitStack() as stack:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "LANG": "C.UTF-8",
            "NO_AT_BRIDGE": "1",
            "XDG_CONFIG_DIRS": f"{session}/config:/etc/xdg",
            "XDG_DATA_DIRS": f"{session}/data:/usr/share",
        }

        def spawn(*argv: str) -> subprocess.Popen[str]:
            process = subprocess.Popen(
                argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        def first_line(*argv: str) -> str:
            return next(iter(spawn(*argv).stdout or [])).strip()

        rfb = Path(home, "rfb")
        flags = "-displayfd 1 -geometry 1280x800 -depth 24 -nolisten tcp -noreset -extension GLX"
        flags += " -rfbport -1 -SecurityTypes None -rfbunixpath"
        began = time.perf_counter()
        env["DISPLAY"] = ":" + first_line("Xtigervnc", *flags.split(), str(rfb))
        env["DBUS_SESSION_BUS_ADDRESS"] = first_line("dbus-daemon", "--session", "--print-address")
        for part in PARTS:
            spawn(part, "--sm-client-disable")
        await_pixels(rfb)
        return time.perf_counter() - began


def hutch_start() -> float:
    seconds = hutch("desktop", "start", "--session-id", "box")
    hutch("rm", "box")
    wait_for_end("hutch")
    return seconds


def measure(scratch: Path) -> Iterator[Row]:
    session = scratch / "session"
    shutil.copytree(Path(locate("hutch")).parents[1] / "share/hutch/desktop/session", session)
    for file in (*session.rglob("*.xml"), *session.rglob("*.desktop")):
        file.write_text(file.read_text().replace("/tmp/.hutch/desktop", str(session)))
    ours, theirs = medians(hutch_start, lambda: bare_start(session), runs=21)
    yield Ratio("desktop start", ours, theirs, "the same programs bare", limit=1.15)
