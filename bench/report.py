"""The rows of the table that `make bench` prints."""

from dataclasses import dataclass

LAYOUT = "{:<42} {:>11} {:>11}  {:<15} {:>7} {:>10}  {}"
HEADER = LAYOUT.format("Work", "Hutch", "Baseline", "", "Ratio", "At most", "").rstrip()


def verdict(value: float, limit: float) -> str:
    return "hit" if value <= limit else "MISS"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{2 if seconds < 0.1 else 0}f} ms"


@dataclass(frozen=True)
class Ratio:
    """A time in seconds, whose target is a multiple of a baseline's."""

    work: str
    hutch: float
    baseline: float
    baseline_name: str
    limit: float

    def __str__(self) -> str:
        ratio = self.hutch / self.baseline
        return LAYOUT.format(
            self.work,
            milliseconds(self.hutch),
            milliseconds(self.baseline),
            self.baseline_name,
            f"{ratio:.2f} x",
            f"{self.limit:g} x",
            verdict(ratio, self.limit),
        )


@dataclass(frozen=True)
class Amount:
    """A figure whose target is absolute."""

    work: str
    hutch: float
    unit: str
    limit: float

    def __str__(self) -> str:
        amount, limit = (f"{each:.3g} {self.unit}".strip() for each in (self.hutch, self.limit))
        return LAYOUT.format(self.work, amount, "", "", "", limit, verdict(self.hutch, self.limit))


Row = Ratio | Amount
