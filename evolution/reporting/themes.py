"""A program's failures, grouped by cause, category and likeness. No model is called."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from benchmarks.causes import PASS_MARK, Cause
from benchmarks.models import CaseResult
from evolution.policies import likeness

_ADVICE = {
    Cause.PROGRAM_ERROR: "The program raises an error. Find it in the logs, and mend it.",
    Cause.NOT_STORED: "The evidence is never stored. Change what is extracted and kept.",
    Cause.NOT_RETRIEVED: "The evidence is stored, but not retrieved. Change how the memory is searched.",
    Cause.CUT: "The evidence is retrieved, but cut off. Rank it higher, or return less around it.",
    Cause.WRONG_ANSWER: "The agent sees the evidence, but answers wrongly. Change how it is shown, or the instruction.",
    Cause.UNKNOWN: "Find out where the answer is lost.",
}


@dataclass(frozen=True)
class Answered:
    result: int
    case: int
    question: str
    category: str
    cause: str
    score: float


@dataclass(frozen=True)
class Theme:
    cause: Cause
    phrase: str  # that all its questions hold, if any
    failures: list[Answered]  # the most typical first
    cost: float  # what the score would gain if all were answered in full

    @property
    def example(self) -> Answered:
        return self.failures[0]

    @property
    def category(self) -> str:
        """Return the category that all the failures share, or ""."""
        return self.example.category if len({each.category for each in self.failures}) == 1 else ""

    @property
    def subject(self) -> str:
        parts = [f"of the category “{self.category}”"] if self.category else []
        if self.phrase:
            parts.append(f"that say “{self.phrase}”")
        return f"questions {' '.join(parts)}" if parts else "various questions"

    @property
    def guidance(self) -> str:
        """Return advice for the reflector. It quotes no answer or name, which might be copied into a program."""
        return f"Work on the failures on {self.subject}. {_ADVICE[self.cause]}"


def themes_of(results: QuerySet[CaseResult]) -> list[Theme]:
    """Group the failures into themes, the most costly first. Each is in one, and unmeasured cases are in none."""
    columns = ("pk", "case", "case__question", "case__category", "cause", "score")
    answered = [Answered(*row) for row in results.exclude(score=None).order_by("case").values_list(*columns)]
    wordings = dict(zip(answered, likeness.wordings([each.question for each in answered]), strict=True))
    passed = [wordings[each] for each in answered if each.score >= PASS_MARK]
    themes = []
    for cause, failures in _by_cause_and_category([each for each in answered if each.score < PASS_MARK]):
        for phrase, places in likeness.alike([wordings[each] for each in failures], passed):
            members = [failures[place] for place in places]
            themes.append(Theme(cause, phrase, members, sum(1 - each.score for each in members) / len(answered)))
    return sorted(themes, key=lambda theme: -theme.cost)


def _by_cause_and_category(failures: Sequence[Answered]) -> list[tuple[Cause, list[Answered]]]:
    """Group the failures. One that is alone in its category joins the other lone ones of its cause."""
    sizes = Counter((each.cause, each.category) for each in failures)
    groups = defaultdict[tuple[str, str], list[Answered]](list)
    for each in failures:
        groups[each.cause, each.category if sizes[each.cause, each.category] > 1 else ""].append(each)
    return [(Cause(cause or Cause.UNKNOWN), members) for (cause, _), members in groups.items()]
