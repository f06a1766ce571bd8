"""When to pay for fresh cases, and when to believe that a child leads."""

from enum import Enum, auto

from benchmarks import claims
from benchmarks.statistics import Marks, differences
from evolution.policies import racing
from evolution.policies.evidence import Evidence, contradicted, mean, standard_error

# In standard errors, over the static and the fresh cases together.
PROMISING = 0.75
CONVINCING = 1.25
DRAWS = 2


class Decision(Enum):
    BEHIND = auto()
    UNCONFIRMED = auto()  # it may still breed, and be picked for the final test
    DRAW = auto()  # try both on fresh cases
    LEADS = auto()


def decide(leader: Evidence, child: Evidence, *, draws: int, cases_left: bool) -> Decision:
    """Decide whether the child leads, after its `draws` so far.

    With no confirmation cases, believe the static score.
    """
    if not racing.ahead(leader.static, child.static):
        return Decision.BEHIND
    if not draws and not cases_left:
        return Decision.LEADS
    if _stands_out(CONVINCING, leader, child) and _holds_up(leader, child):
        return Decision.LEADS
    if cases_left and draws < DRAWS and _stands_out(PROMISING, leader, child):
        return Decision.DRAW
    return Decision.UNCONFIRMED


def _stands_out(errors: float, leader: Evidence, child: Evidence) -> bool:
    def claim(theirs: Marks, ours: Marks) -> bool:
        gaps = differences(theirs, ours)
        return mean(gaps) >= errors * standard_error(gaps)

    return claims.holds(claim, leader.pooled, child.pooled)


def _holds_up(leader: Evidence, child: Evidence) -> bool:
    def consistent(theirs: Marks, ours: Marks) -> bool:
        return not contradicted(theirs, ours, child.static.zeroed)

    no_worse = claims.holds(racing.confirmed, leader.fresh, child.fresh)
    return no_worse and claims.holds(consistent, leader.pooled, child.pooled)
