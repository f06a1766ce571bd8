"""Compares the ratings of two groups of scopes, with an interval that holds however often it is looked at.

A scope has one vote: the helpful share of its first few ratings. It votes only once it has that many, and later
ratings change nothing, so the votes are a growing sample of independent values, as a confidence sequence requires.
One rating a scope suits many quiet scopes, and more suit a few busy ones. Each of DEPTHS therefore gets a sequence and
an equal part of the error, and the narrowest interval is reported.

The sequence is Robbins's normal mixture with an estimated variance, so its guarantee is asymptotic (Waudby-Smith and
others, "Time-uniform central limit theory and asymptotic confidence sequences"). perf/canary.py measures small samples.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

DEPTHS = (1, 5, 25)
ERROR = 0.05
FEWEST_SCOPES = 10  # on each side
MIXTURE = 0.25  # the spread of the differences that the sequence is tuned for

Ratings = Sequence[bool]  # one scope's, in the order in which they arrived


@dataclass(frozen=True)
class Difference:
    """The candidate's mean vote less the control's."""

    depth: int
    candidate_scopes: int
    control_scopes: int
    candidate: float
    control: float
    low: float
    high: float

    @property
    def mean(self) -> float:
        return self.candidate - self.control

    @property
    def sign(self) -> int:
        return (self.low > 0) - (self.high < 0)


def compare(candidate: Collection[Ratings], control: Collection[Ratings]) -> Difference | None:
    """Return the difference with its 95% interval, or None while a side has too few rated scopes."""
    found = []
    for depth in DEPTHS:
        ours, theirs = _votes(candidate, depth), _votes(control, depth)
        if min(len(ours), len(theirs)) >= FEWEST_SCOPES:
            found.append((_margin(ours, theirs), depth, ours, theirs))
    if not found:
        return None
    margin, depth, ours, theirs = min(found)
    means = sum(ours) / len(ours), sum(theirs) / len(theirs)
    gain = means[0] - means[1]
    return Difference(depth, len(ours), len(theirs), *means, max(gain - margin, -1), min(gain + margin, 1))


def _votes(scopes: Collection[Ratings], depth: int) -> list[float]:
    return [sum(ratings[:depth]) / depth for ratings in scopes if len(ratings) >= depth]


def _margin(*sides: list[float]) -> float:
    pooled = sum(_variance(votes) * len(votes) for votes in sides) / sum(map(len, sides))
    # A small side may look calm by chance, so it is taken to vary at least as much as both together.
    variance = sum(max(_variance(votes), pooled) / len(votes) for votes in sides)
    evidence = MIXTURE**2 / variance
    return math.sqrt(variance * (1 + 1 / evidence) * (math.log1p(evidence) - 2 * math.log(ERROR / len(DEPTHS))))


def _variance(votes: list[float]) -> float:
    """Return the variance with one more vote at each extreme, so that unanimous votes do not look certain."""
    padded = [0, 1, *votes]
    return (sum(vote * vote for vote in padded) - sum(padded) ** 2 / len(padded)) / (len(padded) - 1)
