"""Where a verdict's gains and their intervals are drawn, on one axis with zero in the middle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.statistics import Interval
from evolution.models import FinalTest
from evolution.views.shifts import Category

HALF_WIDTH = 47  # in percent, which leaves room for a dot at the end


@dataclass(frozen=True)
class GainRow:
    name: str
    gain: Interval
    tone: str
    low: float  # in percent of the width
    mean: float
    high: float


@dataclass(frozen=True)
class Plot:
    reach: float
    rows: list[GainRow]


def plot(test: FinalTest, categories: Sequence[Category]) -> Plot | None:
    if (overall := test.gain) is None or test.best == test.baseline:
        return None
    parts = [(each.name, each.gain) for each in categories if each.gain] if len(categories) > 1 else []
    gains, proven = [("All cases", overall), *parts], test.proven
    reach = max(1, math.ceil(10 * max(abs(end) for _, gain in gains for end in (gain.low, gain.high)))) / 10

    def row(name: str, gain: Interval) -> GainRow:
        """Place one gain. Green means proven, and one good category among many proves nothing."""
        tone = ("quiet", "good" if proven else "quiet", "bad")[gain.sign]
        low, mean, high = (round(50 + HALF_WIDTH * each / reach, 1) for each in (gain.low, gain.mean, gain.high))
        return GainRow(name, gain, tone, low, mean, high)

    return Plot(reach, [row(*each) for each in gains])
