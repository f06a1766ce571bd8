"""How an evaluation's cases are cut into steps, and the steps into the blocks of a race."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

RACE_BLOCK = 20
LONE_SCOPE_STEP = 100
MOST_STEPS = {True: 6, False: 3}  # of one scope, raced or not. Each step writes all its episodes again.


@dataclass(frozen=True)
class Planned:
    scope: int
    block: int
    cases: list[int]


def plan(cases: Sequence[tuple[int, int]], *, raced: bool) -> list[Planned]:
    """`cases` are (case, scope). A block is whole scopes, so a race that stops also saves the later extractions."""
    scopes = defaultdict[int, list[int]](list)
    for case, scope in cases:
        scopes[scope].append(case)
    size = RACE_BLOCK if raced else LONE_SCOPE_STEP
    pieces = [
        (scope, part)
        for scope, ids in scopes.items()
        for part in (_cut(ids, size, MOST_STEPS[raced]) if len(scopes) == 1 else [ids])
    ]
    steps, block, filled = [], 0, 0
    for scope, part in pieces:
        steps.append(Planned(scope, block, part))
        filled += len(part)
        if raced and filled >= RACE_BLOCK:
            block, filled = block + 1, 0
    return steps


def _cut(ids: list[int], size: int, most: int) -> list[list[int]]:
    count = min(max(1, len(ids) // size), most)
    return [ids[start:end] for start, end in pairwise(len(ids) * index // count for index in range(count + 1))]
