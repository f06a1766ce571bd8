"""BEAM's score, as its authors define it: half marks count, and the judge sees the question."""

import math
from collections.abc import Sequence
from statistics import fmean

from benchmarks.scorers.base import Grade, Score
from benchmarks.scorers.judged import consult
from formats.records import CaseRecord
from mstar_runtime.contract import Field
from mstar_runtime.door import Door

ORDERING = "event_ordering"
_GRADE = Field("grade", {"type": "number", "enum": [0, 0.5, 1]})
_MATCHES = Field("matches", {"type": "array", "items": {"type": "integer"}})


class BeamScore:
    label = "BEAM score"
    description = (
        "A judge model gives 0, 0.5 or 1 for each statement that the reply should contain, and these are averaged. "
        "Where events are to be ordered, each line of the reply counts as one event, and the order is compared with "
        "the true one."
    )

    def judge_calls(self, case: CaseRecord) -> int:
        return 1 if case.category == ORDERING else len(case.rubric)

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        if case.category == ORDERING:
            return _ordering(case, answer, judge)
        nuggets = [criterion.text for criterion in case.rubric] or [case.answer]
        verdicts = [
            consult(judge, "nugget", _GRADE, lambda grade: grade in (0, 0.5, 1), case, answer, nugget)
            for nugget in nuggets
        ]
        grades = tuple(
            Grade(nugget, 1, met, reason) for nugget, (met, reason, _) in zip(nuggets, verdicts, strict=True)
        )
        reason = f"It earns {sum(grade.met for grade in grades):g} of {len(grades)} nuggets."
        return Score(fmean(grade.met for grade in grades), reason, grades, tuple(key for *_, key in verdicts))


def rescaled_tau(events: int, matches: Sequence[int]) -> float:
    """Return Kendall's tau-b, moved to 0..1. An unmatched line is an item too, and absent items tie for last."""
    from scipy.stats import kendalltau

    given: list[int] = []
    for line, event in enumerate(matches, 1):
        given.append(event if 1 <= event <= events and event not in given else -line)
    true = list(range(1, events + 1))
    items = list(dict.fromkeys([*true, *given]))
    ranks = [[order.index(item) if item in order else len(items) for item in items] for order in (true, given)]
    if len(items) < 2:
        return float(given == true)
    tau = float(kendalltau(*ranks).statistic)
    return 0.0 if math.isnan(tau) else (tau + 1) / 2


def _ordering(case: CaseRecord, answer: str, judge: Door | None) -> Score:
    lines = [line.strip() for line in answer.split("\n") if line.strip()]
    events = [criterion.text for criterion in case.rubric]
    matches, _, key = consult(
        judge, "ordering", _MATCHES, lambda found: len(found) == len(lines), case, _numbered(lines), _numbered(events)
    )
    grades = tuple(Grade(event, 1, float(number in matches)) for number, event in enumerate(events, 1))
    order = ", ".join(str(match or "none") for match in matches)
    return Score(
        rescaled_tau(len(events), matches), f"Its lines give the events in this order: {order}.", grades, (key,)
    )


def _numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
