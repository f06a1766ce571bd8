"""Compares scores so that a lost case helps no one.

A score that is shown leaves out the cases that were lost. But a claim (the lead, a proven gain, a rank, a passed gate)
must also hold when the cases that only the claimant lost count as zero for it.
"""

import random
from collections.abc import Callable, Container, Hashable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean

from benchmarks import statistics
from benchmarks.statistics import Interval, Mark, Marks


@dataclass(frozen=True)
class Scores:
    """One program's scores on some cases."""

    marks: Marks
    lost: Mapping[int, Hashable] = field(default_factory=dict)  # each lost case's scope

    def __or__(self, other: "Scores") -> "Scores":
        """Join two sets of scores. A case that either measured is not lost."""
        marks = {**self.marks, **other.marks}
        return Scores(marks, {case: scope for case, scope in {**self.lost, **other.lost}.items() if case not in marks})

    def on(self, cases: Container[int]) -> "Scores":
        marks = {case: mark for case, mark in self.marks.items() if case in cases}
        return Scores(marks, {case: scope for case, scope in self.lost.items() if case in cases})

    @property
    def zeroed(self) -> Marks:
        """Return the marks, with a zero for each lost case."""
        return {**{case: Mark(scope, 0.0) for case, scope in self.lost.items()}, **self.marks}

    @property
    def assured(self) -> float:
        """Return the score for ranks and gates: the lower of the one shown and the one with zeros."""
        means = [fmean(mark.value for mark in marks.values()) for marks in (self.marks, self.zeroed) if marks]
        return min(1.0, max(0.0, min(means, default=0.0)))


def holds(claim: Callable[[Marks, Marks], bool], rival: Scores, claimant: Scores) -> bool:
    """Test `claim(rival's marks, claimant's marks)` with and without zeros for the claimant's lost cases."""
    return claim(rival.marks, claimant.marks) and (not claimant.lost or claim(rival.marks, claimant.zeroed))


def gain(before: Scores, after: Scores) -> Interval | None:
    """Return the gain on the cases that both completed. Each end of its interval allows for zeros on that side."""
    found = _gain(before.marks, after.marks)
    if found is None:
        return None
    least = (after.lost and _gain(before.marks, after.zeroed)) or found
    most = (before.lost and _gain(before.zeroed, after.marks)) or found
    return replace(found, low=min(found.low, least.low), high=max(found.high, most.high))


def no_worse(rival: Scores, claimant: Scores) -> bool:
    """Tell whether the claimant matches or beats the rival, allowing for noise."""
    return holds(lambda before, after: not (found := _gain(before, after)) or found.sign >= 0, rival, claimant)


def _gain(before: Marks, after: Marks) -> Interval | None:
    return statistics.gain(before, after, random.Random(0))  # so that the same two always give the same interval
