"""Many sandboxes at once: each answers as itself, `ls` has them all, and all go."""

import statistics
import time

from .. import census, stored
from ..trial import expect

SANDBOXES = 500


def timed(hutch, *args):
    began = time.monotonic()
    hutch.run(*args)
    return (time.monotonic() - began) * 1000


def trend(times):
    """The medians of the first and the last tenth."""
    tenth = len(times) // 10 or 1
    return "{:.0f} to {:.0f} ms".format(*map(statistics.median, (times[:tenth], times[-tenth:])))


def run(trial):
    hutch = trial.hutch
    names = [f"idle-{number}" for number in range(trial.count(SANDBOXES))]
    starts = [timed(hutch, "start", name, *trial.limits) for name in names]
    own = sum(census.status_figure(each.pid, "RssAnon") for each in census.our_processes())

    trial.random.shuffle(names)
    for name in names:
        with trial.step(name):
            expect(hutch.run("exec", name, "--", "printenv", "HUTCH_SANDBOX").stdout, f"{name}\n")
    with trial.step("ls"):
        listed = [(each["name"], each["state"]) for each in hutch.json("ls")]
        wrong = set(listed) ^ {(name, "running") for name in names}
        assert not wrong and len(listed) == len(names), f"it is wrong about {sorted(wrong)[:10]}"
    listing = statistics.median(timed(hutch, "ls") for _ in range(3))
    stored.check(hutch.home)

    removals = [timed(hutch, "rm", name) for name in names]
    expect(hutch.json("ls"), [])
    trial.notes += [
        f"{len(names)} at once, {own // len(names)} KiB each",
        f"start {trend(starts)}, ls {listing:.0f} ms, rm {trend(removals)}",
    ]
