"""Runs the chosen areas and prints their rows as they come."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from . import areas
from .programs import hutch, hutch_json
from .report import HEADER


def run_area(name: str) -> None:
    area = importlib.import_module(f"{areas.__name__}.{name}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HUTCH_HOME"] = f"{folder}/state"
        scratch = Path(folder, "scratch")
        scratch.mkdir()
        try:
            for row in area.measure(scratch):
                print(row, flush=True)
        finally:
            for sandbox in hutch_json("ls"):
                hutch("rm", sandbox["name"], "--force")
            # Their files can belong to subordinate ids.
            for image in hutch_json("image", "ls"):
                hutch("image", "rm", image["name"])


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(areas.__path__)]
    chosen = sys.argv[1:] or [name for name in known if name != "kubernetes"]  # See bench/run.
    if unknown := set(chosen) - set(known):
        sys.exit(f"there is no area {', '.join(unknown)}; choose from {', '.join(known)}")
    cores, load = os.cpu_count(), os.getloadavg()[0]
    print(f"Linux {platform.release()}, {cores} cores, load {load:.1f}. Times are medians.\n")
    print(HEADER, flush=True)
    for name in chosen:
        run_area(name)


main()
