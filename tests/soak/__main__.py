"""Runs the chosen scenarios, and ends with a table of what each did and found."""

import argparse
import os
import sys
import time

from . import enclosure
from .scenarios import SCENARIOS
from .trial import Trial

ROOTS_SHARE = 0.25


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/soak/run")
    parser.add_argument("--seed", type=int, required=True, help="repeats an earlier run's choices")
    parser.add_argument("--percent", type=float, default=100, help="of the full counts")
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {', '.join(unknown)}: try {', '.join(SCENARIOS)}")
    if not 0 < arguments.percent <= 1000:
        parser.error("--percent must be above 0, and at most 1000")
    return arguments


def main():
    arguments = parse_arguments()
    is_root = os.geteuid() == 0
    share = arguments.percent / 100 * (ROOTS_SHARE if is_root else 1)
    who = "root, with limits" if is_root else "an ordinary user"
    print(f"== As {who}, at {share * 100:g}% of the counts, --seed {arguments.seed}", flush=True)

    rows, faulty = [], False
    for name in arguments.scenarios or SCENARIOS:
        print(f"{name}...", flush=True)
        began = time.monotonic()
        trial = Trial(f"{arguments.seed} {name}", share)
        notes, faults = enclosure.run(trial, SCENARIOS[name])
        seconds = time.monotonic() - began
        rows.append((name, faults, f"{seconds:.0f}", "; ".join(notes)))
        faulty |= bool(faults)

    print()
    for row in [("SCENARIO", "FAULTS", "SECONDS", "WHAT WAS DONE"), *rows]:
        print("{:<11} {:>6} {:>8}  {}".format(*row))
    print()
    sys.exit(faulty)


main()
