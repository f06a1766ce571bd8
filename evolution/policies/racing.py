"""When to stop scoring a child, and when to believe that it leads."""

import math
from statistics import NormalDist, fmean, stdev

from benchmarks.statistics import Marks, differences

WORTH_HAVING = 0.03
RISK = 0.025  # of stopping such a child, over all looks; skewed scores make the true risk about twice that
FEWEST_CASES = 15


def clearly_worse(leader: Marks, child: Marks, looks: int) -> bool:
    """The child is behind, and a gain worth having is ruled out. `looks` is how often its race asks this."""
    gaps = [mark.value for mark in differences(leader, child)]
    if len(gaps) < FEWEST_CASES or (mean := fmean(gaps)) >= 0:
        return False
    strictness = NormalDist().inv_cdf(1 - RISK / looks)
    return mean + strictness * stdev(gaps) / math.sqrt(len(gaps)) < WORTH_HAVING


def lead(leader: Marks, child: Marks) -> float | None:
    gaps = [mark.value for mark in differences(leader, child)]
    return round(fmean(gaps), 12) if gaps else None


def challenges(leader: Marks, child: Marks) -> bool:
    return (lead(leader, child) or 0) > 0


def confirmed(leader: Marks, child: Marks) -> bool:
    """On fresh cases, the child must do no worse."""
    gap = lead(leader, child)
    return gap is not None and gap >= 0
