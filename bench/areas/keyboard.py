"""How long typing takes, as a whole `hutch call`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..programs import hutch, hutch_json
from ..report import Amount, Row
from ..timing import medians

TEXT = "".join(chr(32 + i % 95) for i in range(1000))
PAGE = "data:text/html,<textarea id=field></textarea>"


def evaluate(expression: str) -> Any:
    arguments = json.dumps({"expression": expression})
    return hutch_json("call", "box", "browser_evaluate", arguments)["value"]


def type_text() -> float:
    evaluate("field.focus(); field.value = ''")
    seconds = hutch("call", "box", "computer_type", json.dumps({"text": TEXT}))
    if evaluate("field.value") != TEXT:
        sys.exit("the text did not arrive as typed")
    return seconds


def measure(scratch: Path) -> Iterator[Row]:
    for engine in ("shell", "full"):
        hutch("browser", "start", "--session-id", "box", "--engine", engine, "--url", PAGE)
        (seconds,) = medians(type_text, runs=5)
        hutch("browser", "stop", "box")
        yield Amount(f"Type 1,000 ASCII characters ({engine})", seconds, "s", limit=2)
