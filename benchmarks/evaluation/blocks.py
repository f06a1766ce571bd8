"""How an evaluation's cases are cut into steps, and the steps into the blocks of a race."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

RACE_BLOCK = 20
LONE_SCOPE_STEP = 100
MOST_STEPS = 3  # of one scope, since each step writes all its episodes again
MOST_RACED_STEPS = 6


@dataclass(frozen=True)
class PlannedStep:
    scope: int
    block: int
    cases: list[int]


def plan(cases: Sequence[tuple[int, int]], *, raced: bool) -> list[PlannedStep]:
    """Cut (case, scope) pairs into steps. A block is whole scopes, so a race that stops saves later extractions."""
    scopes = defaultdict[int, list[int]](list)
    for case, scope in cases:
        scopes[scope].append(case)
    pieces = list(scopes.items())
    if len(pieces) == 1:
        [(scope, ids)] = pieces
        parts = _cut(ids, RACE_BLOCK, MOST_RACED_STEPS) if raced else _cut(ids, LONE_SCOPE_STEP, MOST_STEPS)
        pieces = [(scope, part) for part in parts]
    steps, block, filled = [], 0, 0
    for scope, part in pieces:
        steps.append(PlannedStep(scope, block, part))
        filled += len(part)
        if raced and filled >= RACE_BLOCK:
            block, filled = block + 1, 0
    return steps


def _cut(ids: list[int], size: int, most: int) -> list[list[int]]:
    count = min(max(1, len(ids) // size), most)
    return [ids[start:end] for start, end in pairwise(len(ids) * index // count for index in range(count + 1))]
