"""What a run knows of a program, and how far apart that puts two of them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from benchmarks.claims import Scores
from benchmarks.statistics import Mark, Marks, differences

CONTRADICTION = 3.0  # standard errors between a static gain and a fresh one


@dataclass(frozen=True)
class Evidence:
    static: Scores
    fresh: Scores = field(default_factory=lambda: Scores({}))  # of all its confirmations

    @property
    def pooled(self) -> Scores:
        return self.static | self.fresh


def mean(gaps: Sequence[Mark]) -> float:
    return round(fmean([gap.value for gap in gaps]), 12)


def variance(gaps: Sequence[Mark]) -> float:
    """Return the gaps' variance, as if one more case had moved by a whole point.

    Where few cases differ, those seen so far understate it.
    """
    centre = mean(gaps)
    return (1 + sum((gap.value - centre) ** 2 for gap in gaps)) / len(gaps)


def standard_error(gaps: Sequence[Mark], scope_spread: float = 0.0) -> float:
    """Return the standard error of the mean gap.

    `scope_spread` is the standard deviation of the true gap between scopes, which more cases do not average out.
    """
    shares = (count / len(gaps) for count in Counter(gap.scope for gap in gaps).values())
    return math.sqrt(variance(gaps) / len(gaps) + scope_spread**2 * sum(share**2 for share in shares))


def contradicted(rival: Marks, claimant: Marks, static_cases: Marks) -> bool:
    """Say whether the claimant is overfitted: it gains on the static cases alone, by more than chance."""
    static = differences(rival, {case: mark for case, mark in claimant.items() if case in static_cases})
    fresh = differences(rival, {case: mark for case, mark in claimant.items() if case not in static_cases})
    if not (static and fresh and mean(static) > 0 >= mean(fresh)):
        return False
    error = math.sqrt(variance([*static, *fresh]) * (1 / len(static) + 1 / len(fresh)))
    return mean(static) - mean(fresh) > CONTRADICTION * error
