"""When a generation shows the reflector a second program, and which."""

from collections.abc import Sequence

from benchmarks.causes import PASS_MARK
from benchmarks.statistics import Marks
from evolution.policies.selection import Member

EVERY = 4  # generations
FEWEST_WINS, SHARE_OF_WINS = 3, 0.05


def wins(own: Marks, other: Marks) -> list[int]:
    """Return the cases that `own` passes and `other` fails."""
    return [case for case in sorted(own.keys() & other) if own[case].value >= PASS_MARK > other[case].value]


def choose_partner(parent: Member, others: Sequence[Member]) -> Member | None:
    """Return the program that passes most of what the parent fails, if each wins enough from the other."""
    enough = max(FEWEST_WINS, SHARE_OF_WINS * len(parent.marks))
    rivals = [each for each in others if _fewer_wins(parent.marks, each.marks) >= enough]
    return max(rivals, key=lambda each: len(wins(each.marks, parent.marks)), default=None)


def _fewer_wins(one: Marks, other: Marks) -> int:
    return min(len(wins(one, other)), len(wins(other, one)))
