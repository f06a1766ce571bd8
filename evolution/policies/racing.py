"""When to stop scoring a child."""

import math
from statistics import NormalDist

from benchmarks import claims
from benchmarks.claims import Scores
from benchmarks.statistics import Marks, differences
from evolution.policies.evidence import mean, standard_error

WORTH_HAVING = 0.03
RISK = 0.025  # of stopping such a child, in a race with one look
SCOPE_SPREAD = 0.10  # how far a patch's effect may differ by scope. A race sees too few scopes to measure it.
FEWEST_CASES = 15


def clearly_worse(leader: Marks, child: Marks, looks: int) -> bool:
    """Say whether the child is behind by more than noise, and a gain worth having is ruled out.

    `looks` is how often its race asks this. Each look shares its cases with the next, so the risk grows as their root.
    """
    gaps = differences(leader, child)
    if len(gaps) < FEWEST_CASES or (gap := mean(gaps)) >= 0:
        return False
    error = standard_error(gaps, SCOPE_SPREAD)
    strictness = NormalDist().inv_cdf(1 - RISK / math.sqrt(looks))
    return gap + error < 0 and gap + strictness * error < WORTH_HAVING


def beaten(leader: Scores, child: Scores, looks: int) -> bool:
    """Say whether the child is clearly worse.

    That is the leader's claim, so the leader's lost cases count against it.
    """
    return claims.holds(lambda theirs, ours: clearly_worse(ours, theirs, looks), child, leader)


def stops(leader: Scores, child: Scores, looks: int) -> bool:
    """Say whether to stop the child: it is beaten, or would be with zeros for its lost cases."""
    return beaten(leader, child, looks) or (bool(child.lost) and beaten(leader, Scores(child.zeroed), looks))


def lead(leader: Marks, child: Marks) -> float | None:
    gaps = differences(leader, child)
    return mean(gaps) if gaps else None


def challenges(leader: Marks, child: Marks) -> bool:
    return (lead(leader, child) or 0) > 0


def ahead(rival: Scores, child: Scores) -> bool:
    return claims.holds(challenges, rival, child)


def confirmed(leader: Marks, child: Marks) -> bool:
    """Say whether the child does no worse than the leader, as it must on fresh cases."""
    gap = lead(leader, child)
    return gap is not None and gap >= 0
