"""Means with honest intervals. Cases of one scope are not independent, so the bootstrap respects scopes."""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean, pvariance
from typing import Any, NamedTuple

RESAMPLES = 2_000
SCOPES_TO_RESAMPLE = 10
SMALLEST_STRATUM = 5
Z = NormalDist().inv_cdf(0.975)
FEWEST_DIFFERENCES = 6  # five cases can all fall one way by chance more often than 1 time in 40
BROKEN_SHARE = 0.05  # of the cases, that a good patch turns from right to wrong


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
        """Return 1 for an interval above zero, -1 for one below, and 0 for one that includes zero."""
        return (self.low > 0) - (self.high < 0)


def score_of(marks: Marks, rng: random.Random) -> Interval:
    """Return the mean score and its interval. A rubric's marks can be negative, and only their mean is clipped."""
    values, scopes = [mark.value for mark in marks.values()], len({mark.scope for mark in marks.values()})
    found = Interval(fmean(values), fmean(values), fmean(values), len(values), scopes >= SCOPES_TO_RESAMPLE)
    if found.by_scope and scopes < len(values):  # else the variance says it all, and resampling a few cases overshoots
        found = _bootstrap([marks[case] for case in sorted(marks)], rng)
    found = _allow_for_unseen(found, worst=0.0, variance=pvariance(values))
    mean, low, high = (min(1.0, max(0.0, value)) for value in (found.mean, found.low, found.high))
    return replace(found, mean=mean, low=low, high=high)


def differences(before: Marks, after: Marks) -> list[Mark]:
    """Return the change in score of each case that both programs completed."""
    return [Mark(after[case].scope, after[case].value - before[case].value) for case in sorted(before.keys() & after)]


def gain(before: Marks, after: Marks, rng: random.Random) -> Interval | None:
    paired = differences(before, after)
    if not paired:
        return None
    # Counting the variance here too would add to the bootstrap's caution, and prove fewer real gains.
    found = _allow_for_unseen(_bootstrap(paired, rng), worst=-1.0, variance=0.0)
    if sum(mark.value != 0 for mark in paired) < FEWEST_DIFFERENCES:
        return replace(found, low=min(found.low, 0.0), high=max(found.high, 0.0))
    return found


def detectable_gain(cases: int, scopes: int) -> float | None:
    """Return the true gain that so many right-or-wrong cases are likely to prove, or None if they can prove none.

    It is worked out for a chance of 80%, and for a patch that breaks BROKEN_SHARE of the cases and helps scopes alike.
    """
    if cases < FEWEST_DIFFERENCES:
        return None
    freedom = scopes - 1 if scopes >= SCOPES_TO_RESAMPLE else cases - 1
    errors = t_quantile(0.975, freedom) + t_quantile(0.8, freedom)
    # The gain g must be so many standard errors, and a case's difference has the variance g + 2 * BROKEN_SHARE - g * g.
    gain = _positive_root(cases / errors**2 + 1, -1, -2 * BROKEN_SHARE)
    return min(1.0, max(gain, (FEWEST_DIFFERENCES + 1) / cases))


def t_quantile(share: float, freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), share))


def _allow_for_unseen(found: Interval, worst: float, variance: float) -> Interval:
    """Widen the interval for outcomes that the sample happens to lack, which no resampling of it can show.

    For right-or-wrong scores and their variance, the result covers Wilson's interval.
    """
    low = found.mean - _shift(found.mean - worst, variance, found.cases)
    high = found.mean + _shift(1.0 - found.mean, variance, found.cases)
    return replace(found, low=min(found.low, low), high=max(found.high, high))


def _shift(distance: float, variance: float, cases: int) -> float:
    """Return how far the true mean may lie toward an extreme that is `distance` from the sample's mean.

    Mixing that extreme into the sample moves its mean by some shift, and makes its variance
    (1 - shift / distance) * (variance + shift * distance). This solves for the shift that is Z standard errors.
    """
    if distance <= 0:
        return 0.0
    return _positive_root(cases / Z**2 + 1, variance / distance - distance, -variance)


def _positive_root(a: float, b: float, c: float) -> float:
    """Solve a * x * x + b * x + c = 0."""
    return (math.sqrt(b**2 - 4 * a * c) - b) / (2 * a)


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
    """Resample each scope's cases. If a scope is so small that it would show no noise, pool all the cases."""
    import numpy as np

    strata = groups if min(map(len, groups)) >= SMALLEST_STRATUM else [[v for group in groups for v in group]]
    count = sum(map(len, strata))
    sums = [
        sum(generator.choice(stratum, size=(100, len(stratum))).sum(axis=1) for stratum in strata)
        for _ in range(RESAMPLES // 100)
    ]
    return np.concatenate(sums) / count, count, len(strata)
