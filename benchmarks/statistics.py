"""Means with honest intervals. Cases of one scope are not independent, so the bootstrap respects scopes."""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

RESAMPLES = 2_000
SCOPES_TO_RESAMPLE = 10
SMALLEST_STRATUM = 5
FEWEST_DIFFERENCES = 6  # five cases can all fall one way by chance more often than 1 time in 40
# Of paired differences: a little above what perf/verdict.py measures, to allow for 0-or-1 scorers.
TYPICAL_SPREAD = 0.40


class Mark(NamedTuple):
    scope: Hashable
    value: float


Marks = Mapping[int, Mark]  # by case, for the cases that were measured


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float
    cases: int
    by_scope: bool = False  # scopes were resampled, so the claim reaches beyond these ones

    @property
    def sign(self) -> int:
        """0 where the interval includes zero."""
        return (self.low > 0) - (self.high < 0)


def score_of(marks: Marks, rng: random.Random) -> Interval:
    """A rubric's marks can be negative, and only their mean is clipped."""
    found = _bootstrap([marks[case] for case in sorted(marks)], rng)
    mean, low, high = (min(1.0, max(0.0, value)) for value in (found.mean, found.low, found.high))
    return replace(found, mean=mean, low=low, high=high)


def differences(before: Marks, after: Marks) -> list[Mark]:
    """On the cases that both programs completed."""
    return [Mark(after[case].scope, after[case].value - before[case].value) for case in sorted(before.keys() & after)]


def gain(before: Marks, after: Marks, rng: random.Random) -> Interval | None:
    paired = differences(before, after)
    if not paired:
        return None
    found = _bootstrap(paired, rng)
    if sum(mark.value != 0 for mark in paired) < FEWEST_DIFFERENCES:
        return replace(found, low=min(found.low, 0.0), high=max(found.high, 0.0))
    return found


def detectable_gain(cases: int, scopes: int) -> float | None:
    """The true gain that a final test on so many cases proves four times in five. None where it can prove none."""
    if cases < FEWEST_DIFFERENCES:
        return None
    freedom = scopes - 1 if scopes >= SCOPES_TO_RESAMPLE else cases - 1
    return min(1.0, (t_quantile(0.975, freedom) + t_quantile(0.8, freedom)) * TYPICAL_SPREAD / math.sqrt(cases))


def t_quantile(share: float, freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), share))


def _bootstrap(marks: Sequence[Mark], rng: random.Random) -> Interval:
    import numpy as np

    mean = fmean(mark.value for mark in marks)
    if len(marks) < 2:
        return Interval(mean, -1.0, 1.0, len(marks))
    groups = defaultdict[Hashable, list[float]](list)
    for mark in marks:
        groups[mark.scope].append(mark.value)
    by_scope = len(groups) >= SCOPES_TO_RESAMPLE
    generator = np.random.default_rng(rng.getrandbits(64))
    means, units, strata = (_over_scopes if by_scope else _within_scopes)(list(groups.values()), generator)
    # Plain percentiles are too narrow for few units, so they are widened to match Student's t.
    tail = NormalDist().cdf(-math.sqrt(units / (units - strata)) * t_quantile(0.975, units - strata))
    low, high = np.quantile(means, [tail, 1 - tail])
    return Interval(mean, min(mean, round(float(low), 12)), max(mean, round(float(high), 12)), len(marks), by_scope)


def _over_scopes(groups: list[list[float]], generator: Any) -> tuple[Any, int, int]:
    import numpy as np

    sums, sizes = np.array([sum(group) for group in groups]), np.array([len(group) for group in groups])
    draws = (generator.integers(len(groups), size=(100, len(groups))) for _ in range(RESAMPLES // 100))
    return np.concatenate([sums[draw].sum(axis=1) / sizes[draw].sum(axis=1) for draw in draws]), len(groups), 1


def _within_scopes(groups: list[list[float]], generator: Any) -> tuple[Any, int, int]:
    """A scope with a case or two would seem to have no noise at all, so small scopes are resampled together."""
    import numpy as np

    strata = groups if min(map(len, groups)) >= SMALLEST_STRATUM else [[v for group in groups for v in group]]
    count = sum(map(len, strata))
    sums = [
        sum(generator.choice(stratum, size=(100, len(stratum))).sum(axis=1) for stratum in strata)
        for _ in range(RESAMPLES // 100)
    ]
    return np.concatenate(sums) / count, count, len(strata)
