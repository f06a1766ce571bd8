"""Which program breeds next."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.statistics import Marks, differences
from evolution.policies.evidence import mean, standard_error

TEMPERATURE = 0.15
OUTCLASSED = 1.0  # standard errors behind


@dataclass(frozen=True)
class Member:
    id: int
    number: int
    score: float
    marks: Marks
    children: int = 0


def choose_parent(pool: Sequence[Member], method: str, rng: random.Random) -> Member:
    if method == "best":
        return max(pool, key=lambda member: member.score)
    if method == "line":
        return max(pool, key=lambda member: (member.number, member.score))
    if method == "specialists":
        pool = [member for member in pool if not outclassed(member, pool)]
        return rng.choices(pool, specialist_weights(pool))[0]
    return rng.choices(pool, softmax_weights(pool))[0]


def outclassed(member: Member, pool: Sequence[Member]) -> bool:
    """Say whether a member trails the best earlier one by more than noise. A race lets many such children finish."""
    best = max((each for each in pool if each.number < member.number), key=lambda each: each.score, default=member)
    if best.score <= member.score or not (gaps := differences(best.marks, member.marks)):
        return False
    return mean(gaps) + OUTCLASSED * standard_error(gaps) < 0


def softmax_weights(pool: Sequence[Member]) -> list[float]:
    top = max(member.score for member in pool)
    return [math.exp((member.score - top) / TEMPERATURE) for member in pool]


def specialist_weights(pool: Sequence[Member]) -> list[float]:
    """Weigh each member by the cases on which it is best.

    Any program wins a few by luck, so its mean counts too, as do its children.
    """
    wins = _wins(pool)
    if not wins:
        return softmax_weights(pool)
    return [
        wins[member.id] * softmax / math.sqrt(1 + member.children)
        for member, softmax in zip(pool, softmax_weights(pool), strict=True)
    ]


def _wins(pool: Sequence[Member]) -> dict[int, float]:
    """Count the cases on which each member is best. A tie shares its case, and a case on which all tie is left out."""
    cases = defaultdict[int, dict[int, float]](dict)
    for member in pool:
        for case, mark in member.marks.items():
            cases[case][member.id] = mark.value
    wins = defaultdict[int, float](float)
    for values in cases.values():
        best = max(values.values())
        winners = [member_id for member_id, value in values.items() if value == best]
        if len(winners) < len(values):
            for member_id in winners:
                wins[member_id] += 1 / len(winners)
    return wins
