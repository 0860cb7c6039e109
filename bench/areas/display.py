"""A screenshot, a click and typing on a 1280x800 desktop, each as a whole `hutch` command."""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from ..programs import DEADLINE_SECONDS, hutch
from ..report import Amount, Ratio, Row
from ..timing import medians
from .keyboard import PAGE, TEXT, evaluate

RUNS = 21
STOPWATCH = 'began=$EPOCHREALTIME; "$@" && echo $began $EPOCHREALTIME'


def inside(*command: str) -> float:
    """Times a baseline on the same display, without the cost of getting there."""
    argv = ["hutch", "exec", "box", "--", "bash", "-c", STOPWATCH, "bash", *command]
    began, ended = subprocess.check_output(argv, timeout=DEADLINE_SECONDS).split()
    return float(ended) - float(began)


def call(tool: str, **arguments: object) -> float:
    return hutch("call", "box", tool, json.dumps(arguments))


def type_text() -> float:
    """Until the page has it all, which on a display is after the call has returned."""
    evaluate("field.focus(); field.value = ''")
    began = time.perf_counter()
    call("computer_type", text=TEXT)
    while evaluate("field.value") != TEXT:
        if time.perf_counter() - began > DEADLINE_SECONDS:
            sys.exit("the text did not arrive as typed")
    return time.perf_counter() - began


def measure(scratch: Path) -> Iterator[Row]:
    hutch("desktop", "start", "--session-id", "box", "--size", "1280x800")

    def screenshot() -> float:
        return hutch("screenshot", "box", "-o", scratch / "screen.png")

    def fresh_screenshot() -> float:
        # Another request displaces the picture that the driver keeps of a still screen.
        call("computer_screenshot", region=[0, 0, 1, 1])
        return screenshot()

    def scrot() -> float:
        return inside("scrot", "--overwrite", "/tmp/scrot.png")

    for work, trial in [("a desktop", fresh_screenshot), ("an unchanged desktop", screenshot)]:
        ours, theirs = medians(trial, scrot, runs=RUNS)
        yield Ratio(f"PNG of {work}", ours, theirs, "scrot", 0.2)

    places = itertools.cycle(range(600, 900, 20))
    ours, theirs = medians(
        lambda: call("computer_click", x=next(places), y=400),
        lambda: inside("xdotool", "mousemove", str(next(places)), "400", "click", "1"),
        runs=RUNS,
    )
    yield Ratio("Click on a desktop", ours, theirs, "xdotool", 0.1)

    hutch("browser", "start", "--session-id", "box", "--live", "--url", PAGE)
    call("computer_click", x=640, y=500)
    (seconds,) = medians(type_text, runs=5)
    yield Amount("Type 1,000 ASCII characters (desktop)", seconds, "s", limit=2)
