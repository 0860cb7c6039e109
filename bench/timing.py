"""Compares timings fairly on a machine whose load drifts."""

import statistics
from collections.abc import Callable


def medians(*trials: Callable[[], float], runs: int) -> list[float]:
    """The median of the seconds that each trial reports.

    The trials take turns, each round starting one further on, after a round to warm caches.
    """
    for trial in trials:
        trial()
    samples: list[list[float]] = [[] for _ in trials]
    for run in range(runs):
        for turn in range(len(trials)):
            index = (run + turn) % len(trials)
            samples[index].append(trials[index]())
    return [statistics.median(each) for each in samples]
