"""When to pay for fresh cases, which ones, and when to believe that a child leads."""

from collections.abc import Sequence
from enum import Enum, auto

from benchmarks import claims
from benchmarks.statistics import Marks, differences
from evolution.policies import racing
from evolution.policies.evidence import Evidence, contradicted, mean, standard_error

# In standard errors, over the static and the fresh cases together.
PROMISING = 0.75
CONVINCING = 1.25
CLOSE = 0.25
DRAWS = 2
PLAY_OFF_DRAWS = 3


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


def next_draw(cases: Sequence[int], size: int, *programs: Evidence) -> list[int]:
    """Return the first confirmation cases that any of the programs has yet to try.

    Every draw starts from the top, so that stored replies answer each case on which a program shows the agent what an
    earlier one did. The order is random and ignores the programs, so a draw's mean gap is an unbiased estimate.
    """
    tried = [each.fresh.zeroed for each in programs]
    return [case for case in cases if any(case not in marks for marks in tried)][:size]


def play_off_draws(confirmation_draws: int) -> int:
    """Return the most draws of a play-off. It spends what stored replies saved on the draws after the first."""
    return max(0, min(PLAY_OFF_DRAWS, confirmation_draws - 1))


def too_close(best: Evidence, runner_up: Evidence) -> bool:
    return not _stands_out(CLOSE, runner_up, best)


def _stands_out(errors: float, leader: Evidence, child: Evidence) -> bool:
    def claim(theirs: Marks, ours: Marks) -> bool:
        gaps = differences(theirs, ours)
        return bool(gaps) and mean(gaps) >= errors * standard_error(gaps)

    return claims.holds(claim, leader.pooled, child.pooled)


def _holds_up(leader: Evidence, child: Evidence) -> bool:
    def consistent(theirs: Marks, ours: Marks) -> bool:
        return not contradicted(theirs, ours, child.static.zeroed)

    no_worse = claims.holds(racing.confirmed, leader.fresh, child.fresh)
    return no_worse and claims.holds(consistent, leader.pooled, child.pooled)
