"""Which program breeds next."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.statistics import Marks

TEMPERATURE = 0.15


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
    return rng.choices(pool, specialist_weights(pool) if method == "specialists" else softmax_weights(pool))[0]


def softmax_weights(pool: Sequence[Member]) -> list[float]:
    top = max(member.score for member in pool)
    return [math.exp((member.score - top) / TEMPERATURE) for member in pool]


def specialist_weights(pool: Sequence[Member]) -> list[float]:
    """By the cases on which each is best.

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
    """A tie shares its case, and a case on which all tie tells nothing."""
    cases = defaultdict[int, dict[int, float]](dict)
    for member in pool:
        for case, mark in member.marks.items():
            cases[case][member.id] = mark.value
    wins = defaultdict[int, float](float)
    for values in cases.values():
        counts = Counter(values.values())
        best = max(counts)
        for member_id in (key for key, value in values.items() if value == best and len(counts) > 1):
            wins[member_id] += 1 / counts[best]
    return wins
