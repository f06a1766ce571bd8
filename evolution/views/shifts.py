"""Two evaluations, case by case and category by category."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

from django.db.models import QuerySet

from benchmarks import claims
from benchmarks.causes import PASS_MARK, Cause
from benchmarks.models import CaseResult, Evaluation
from benchmarks.scorers import longmemeval
from benchmarks.statistics import Interval

_Figures = tuple[tuple[tuple[object, ...], ...], ...]  # an evaluation's values, and its lost cases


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
    return _gain(_hashable(before), _hashable(after))


def _hashable(evaluation: Evaluation) -> _Figures:
    return tuple(map(tuple, evaluation.values)), tuple(map(tuple, evaluation.lost))


@lru_cache(maxsize=64)
def _gain(before: _Figures, after: _Figures) -> Interval | None:
    """Return the gain, cached so that a live page does not draw the same bootstrap at every reload."""
    old, new = (Evaluation(values=values, lost=lost) for values, lost in (before, after))
    return new.gain_over(old)


def moved(before: Evaluation, after: Evaluation) -> tuple[list[int], list[int]]:
    """Return the cases that were fixed, and those that were broken."""
    old, new = before.marks, after.marks
    passes = [(case, old[case].value >= PASS_MARK, new[case].value >= PASS_MARK) for case in sorted(old.keys() & new)]
    fixed = [case for case, was, now in passes if now and not was]
    broke = [case for case, was, now in passes if was and not now]
    return fixed, broke


def by_category(before: Evaluation, after: Evaluation) -> list[Category]:
    old, new = before.scores, after.scores
    groups = defaultdict[str, set[int]](set)
    for case, category in after.results.values_list("case", "case__category"):
        groups[category or "uncategorised"].add(case)
    shared = {name: ids for name, cases in sorted(groups.items()) if (ids := cases & old.marks.keys() & set(new.marks))}
    return [
        Category(
            name,
            len(ids),
            fmean(old.marks[i].value for i in ids),
            fmean(new.marks[i].value for i in ids),
            claims.gain(old.on(groups[name]), new.on(groups[name])),
        )
        for name, ids in list(shared.items())[:40]
    ]


def headlines_of(evaluation: Evaluation, results: QuerySet[CaseResult]) -> dict[str, tuple[int, float]]:
    """Return the figures that a benchmark's paper reports beside its categories."""
    if evaluation.bench.scorer != "longmemeval":
        return {}
    scores = results.values_list("case__key", "case__category", "score")
    return longmemeval.headlines((key, kind, score) for key, kind, score in scores if score is not None)


def headlines(before: Evaluation, after: Evaluation) -> list[Category]:
    """Return the headline figures of both evaluations, on the cases that both were scored on."""
    old, new = (
        headlines_of(one, one.results.filter(case__in=other.results.exclude(score=None).values("case")))
        for one, other in ((before, after), (after, before))
    )
    return [Category(name, cases, old[name][1], score, None) for name, (cases, score) in new.items()]


def causes_of(evaluation: Evaluation) -> list[tuple[Cause, int]]:
    found = list(evaluation.results.exclude(cause="").values_list("cause", flat=True))
    return sorted(((cause, found.count(cause)) for cause in Cause if cause in found), key=lambda pair: -pair[1])
