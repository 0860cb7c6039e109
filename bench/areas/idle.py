"""What a sandbox costs while it does nothing, among many."""

import time
from collections.abc import Iterator
from pathlib import Path

from ..processes import counter, named
from ..programs import hutch, timed
from ..report import Amount, Row

SANDBOXES = 200
SETTLE_SECONDS = 2
WATCH_SECONDS = 15


def context_switches(processes: list[Path]) -> int:
    return sum(
        counter(thread, "status", key)
        for process in processes
        for thread in process.glob("task/*")
        for key in ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    )


def pss_kib(process: Path) -> int:
    try:
        return counter(process, "smaps_rollup", "Pss")
    except PermissionError:
        # A non-dumpable process shows only its resident size, which is never less.
        return counter(process, "status", "VmRSS")


def measure(scratch: Path) -> Iterator[Row]:
    for number in range(SANDBOXES):
        # A keeper is not dumpable, so only the owner of its user namespace can read its PSS.
        timed("unshare", "--map-root-user", "hutch", "start", f"idle-{number}")
        hutch("exec", f"idle-{number}", "--", "true")
    time.sleep(SETTLE_SECONDS)
    processes = named("hutch")

    pss_mib = sum(map(pss_kib, processes)) / 1024 / SANDBOXES
    yield Amount(f"PSS of an idle sandbox, among {SANDBOXES}", pss_mib, "MiB", limit=2)

    before = context_switches(processes)
    time.sleep(WATCH_SECONDS)
    wake_ups = context_switches(processes) - before
    yield Amount(f"  wake-ups of them all in {WATCH_SECONDS} s", wake_ups, "", limit=0)
