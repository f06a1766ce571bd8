"""When a generation shows the reflector a second program, and which."""

from collections.abc import Sequence

from benchmarks.causes import PASS_MARK
from benchmarks.statistics import Marks
from evolution.policies.selection import Member

EVERY = 4  # generations
FEWEST_WINS, SHARE_OF_WINS = 3, 0.05


def wins(own: Marks, other: Marks) -> list[int]:
    """The cases that it passes and the other fails."""
    return [case for case in sorted(own.keys() & other) if own[case].value >= PASS_MARK > other[case].value]


def choose_partner(parent: Member, others: Sequence[Member]) -> Member | None:
    """The one that passes most of what the parent fails, if each wins enough cases from the other."""
    enough = max(FEWEST_WINS, SHARE_OF_WINS * len(parent.marks))
    rivals = [each for each in others if min(map(len, _both_ways(parent, each))) >= enough]
    return max(rivals, key=lambda each: len(wins(each.marks, parent.marks)), default=None)


def _both_ways(one: Member, other: Member) -> tuple[list[int], list[int]]:
    return wins(one.marks, other.marks), wins(other.marks, one.marks)
