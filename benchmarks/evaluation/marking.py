"""Checking a scorer: members mark answers blind, and overrule the scores that they find wrong."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from benchmarks import statistics
from benchmarks.data import curation
from benchmarks.models import Bench, BlindMark, CaseResult, Dataset, Evaluation
from benchmarks.overrulings import answer_key, ruling_on
from benchmarks.scorers.declining import copies_reference
from teams.errors import Conflict, Refused
from teams.models import User

SAMPLE_SIZE = 10


@dataclass(frozen=True)
class Agreement:
    """The answers that were marked blind, by whether the scorer said the same."""

    agreed: list[CaseResult]
    disputed: list[CaseResult]

    @property
    def marked(self) -> int:
        return len(self.agreed) + len(self.disputed)

    @property
    def interval(self) -> statistics.Interval:
        marks = {n: statistics.Mark(0, float(n < len(self.agreed))) for n in range(self.marked)}
        return statistics.score_of(marks, random.Random(0))


@dataclass(frozen=True)
class Ruling:
    right: bool
    dataset: Dataset  # the newest version, which holds it

    @property
    def score(self) -> float:
        return float(self.right)


def key_of(result: CaseResult) -> str:
    return answer_key(result.case.record, result.answer)


def markable(results: QuerySet[CaseResult]) -> QuerySet[CaseResult]:
    """Keep the answers that were scored against a reference. A game, a rubric or a crash is not right or wrong."""
    unfit = Q(score=None) | Q(answer="") | Q(case__answer="") | Q(trace__has_any_keys=["moves", "grades"])
    return results.exclude(unfit).select_related("case__scope")


def sample(evaluation: Evaluation) -> dict[str, CaseResult]:
    """Return a few unmarked answers by their keys, which are hashes and so choose without regard to the score."""
    marked = set(_marks(evaluation.bench.dataset).values_list("answer_key", flat=True))
    answers = _decided_by_scorer(evaluation.visible_results)
    return {key: answers[key] for key in sorted(answers.keys() - marked)[:SAMPLE_SIZE]}


def mark(evaluation: Evaluation, marks: Mapping[str, bool], by: User) -> None:
    """Store whether each answer, named by its key, is right. The first mark on an answer stands."""
    if not marks:
        raise Refused("No answer was marked. Choose Right or Wrong for at least one.")
    answers = _decided_by_scorer(evaluation.visible_results)
    if marks.keys() - answers.keys():
        raise Conflict("These answers have changed since the page was shown. Mark the ones that it shows now.")
    rows = [
        BlindMark(team_id=evaluation.team_id, case=answers[key].case, answer_key=key, right=right, by=by)
        for key, right in marks.items()
    ]
    BlindMark.objects.bulk_create(rows, ignore_conflicts=True)


def agreement(bench: Bench) -> Agreement:
    """Compare the team's marks with this scorer and judge, on all versions of the dataset. An answer counts once."""
    marks = _marks(bench.dataset)
    right = dict(marks.order_by("-pk").values_list("answer_key", "right"))
    alike = Evaluation.objects.filter(
        Q(sealed=False) | Q(status=Evaluation.Status.SCORED),
        bench__dataset__in=bench.dataset.versions,
        bench__scorer=bench.scorer,
        bench__scorer_version=bench.scorer_version,
        bench__judge=bench.judge_id,
    )
    results = CaseResult.objects.filter(evaluation__in=alike, case__key__in=marks.values("case__key"))
    found = Agreement([], [])
    for key, result in _decided_by_scorer(results).items():
        if key in right:
            (found.disputed if result.failed == right[key] else found.agreed).append(result)
    return found


def may_overrule(result: CaseResult) -> bool:
    return not result.case.sealed and markable(CaseResult.objects.filter(pk=result.pk)).exists()


def overrule(result: CaseResult, *, right: bool, by: User) -> Dataset:
    """Return the next version of the dataset, in which this answer is right or wrong whatever the scorer says."""
    if result.case.sealed:
        raise Refused("This case is sealed, so its score cannot be overruled: that would let a person pick a verdict.")
    if not may_overrule(result):
        raise Refused("Only an answer that was scored against a reference can be overruled. Correct the case instead.")
    return curation.overrule(result.case, result.answer, right=right, by=by)


def ruling(result: CaseResult) -> Ruling | None:
    """Return the overruling that new work would apply to this answer, if there is one."""
    case = curation.successor(result.case)
    right = ruling_on(case.record, result.answer) if case else None
    return None if case is None or right is None else Ruling(right, case.dataset)


def _marks(dataset: Dataset) -> QuerySet[BlindMark]:
    return BlindMark.objects.filter(case__dataset__in=dataset.versions)


def _decided_by_scorer(results: QuerySet[CaseResult]) -> dict[str, CaseResult]:
    """Return the newest result of each answer. Overruled ones, and copies of the reference, would flatter a scorer."""
    found = {}
    for result in markable(results).defer("trace").order_by("pk"):
        case = result.case.record
        if not copies_reference(case, result.answer) and ruling_on(case, result.answer) is None:
            found[answer_key(case, result.answer)] = result
    return found
