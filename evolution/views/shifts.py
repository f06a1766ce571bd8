"""Two evaluations, case by case and category by category."""

import random
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from benchmarks.causes import PASS_MARK, Cause
from benchmarks.models import Evaluation
from benchmarks.statistics import Interval, gain


@dataclass(frozen=True)
class Category:
    name: str
    cases: int
    before: float
    after: float
    gain: Interval | None


def gain_between(before: Evaluation | None, after: Evaluation | None) -> Interval | None:
    if before is None or after is None or before.score is None or after.score is None:
        return None
    return after.gain_over(before)


def moved(before: Evaluation, after: Evaluation) -> tuple[list[int], list[int]]:
    """The cases that were fixed, and those that were broken."""
    old, new = before.marks, after.marks
    passes = [(case, old[case].value >= PASS_MARK, new[case].value >= PASS_MARK) for case in sorted(old.keys() & new)]
    fixed = [case for case, was, now in passes if now and not was]
    broke = [case for case, was, now in passes if was and not now]
    return fixed, broke


def by_category(before: Evaluation, after: Evaluation) -> list[Category]:
    old, new = before.marks, after.marks
    groups = defaultdict[str, list[int]](list)
    for case, category in after.results.values_list("case", "case__category"):
        if case in old and case in new:
            groups[category or "uncategorised"].append(case)
    return [
        Category(
            name,
            len(ids),
            fmean(old[i].value for i in ids),
            fmean(new[i].value for i in ids),
            gain(old, {i: new[i] for i in ids}, random.Random(0)),
        )
        for name, ids in sorted(groups.items())[:40]
    ]


def causes_of(evaluation: Evaluation) -> list[tuple[Cause, int]]:
    found = list(evaluation.results.exclude(cause="").values_list("cause", flat=True))
    return sorted(((cause, found.count(cause)) for cause in Cause if cause in found), key=lambda pair: -pair[1])
