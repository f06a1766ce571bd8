"""LongMemEval's judging: right or wrong, by a rule for each type of question."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from benchmarks.scorers.base import Score
from benchmarks.scorers.judged import right_or_wrong
from formats.longmemeval import ABSTAINS, ABSTENTION, RULES
from formats.records import CaseRecord
from mstar_runtime.door import Door


class LongMemEvalJudge:
    label = "LongMemEval accuracy"
    description = (
        "A judge model gives 1 for a whole, right answer, and otherwise 0. A duration may be off by one, a fact that "
        "changed needs its newest value, advice must use what the user has said of themselves, and where the history "
        "holds no answer the reply must say so."
    )

    def judge_calls(self, case: CaseRecord) -> int:
        return 1

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        rule = "abstention" if case.extra.get(ABSTAINS) else RULES.get(case.category, "fact")
        return right_or_wrong(judge, f"longmemeval-{rule}", case, answer, case.answer)


def headlines(scores: Iterable[tuple[str, str, float]]) -> dict[str, tuple[int, float]]:
    """Return the paper's three figures, each with its number of cases, from ids, types and scores."""
    types, abstentions = defaultdict[str, list[float]](list), []
    for key, kind, score in scores:
        types[kind].append(score)
        if key.endswith(ABSTENTION):
            abstentions.append(score)
    if not (every := [score for each in types.values() for score in each]):
        return {}
    figures = {
        "overall": (len(every), fmean(every)),
        "mean over types": (len(every), fmean(map(fmean, types.values()))),
    }
    return figures | ({"abstention": (len(abstentions), fmean(abstentions))} if abstentions else {})
