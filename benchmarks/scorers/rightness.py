"""The default scorer. It asks whether an answer is right, and gives nothing for its wording or length."""

import re
from itertools import pairwise

from benchmarks.scorers.base import Score
from benchmarks.scorers.declining import copies_reference, declines
from benchmarks.scorers.judged import Judge
from benchmarks.scorers.locomo import stem
from benchmarks.scorers.numbers import with_digits
from benchmarks.scorers.terms import Term, terms_of
from formats.records import CaseRecord
from mstar_runtime.door import Door

SHARE_NEEDED = 0.75  # of a reference's telling words
_FILLER = re.compile(
    r"a[st]?|an|the|and|or|of|to|in|on|for|by|with|from|about|is|are|was|were|be|been|ha[sd]|have|do|does|did|"
    r"i|my|you|your|he|his|she|her|it|its|we|our|they|their|this|that|because"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_DENIAL = re.compile(r"no|not|never|nor|(?:is|was|are|were|do|does|did)nt")


class Auto:
    label = "right answers"
    description = (
        "1 if the answer gives the expected facts, and otherwise 0. Its wording, length and tone make no difference, "
        "so only a better recall can raise the score."
    )

    def judge_calls(self, case: CaseRecord) -> int:
        return Judge().judge_calls(case)

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        if copies_reference(case, answer):
            return Score(1.0, "The answer is the expected one.")
        if not answer.strip():
            return Score(0.0, "The answer is empty.")
        if judge:
            return Judge().score(case, answer, judge)
        scores = (by_words(case.question, answer, expected) for expected in case.answers)
        return max(scores, key=lambda score: score.value)


def by_words(question: str, answer: str, expected: str) -> Score:
    """Score without a judge: the answer must state every number of the reference, and most of its telling words."""
    if declines(answer) and not declines(expected):
        answer = " ".join(sentence for sentence in _SENTENCE_END.split(answer) if not declines(sentence))
        if not answer:
            return Score(0.0, "The answer says that it does not know.")
    given, wanted = terms_of(with_digits(answer), with_digits(expected))
    asked, _ = terms_of(with_digits(question), "")
    meaningful = [term for term in wanted if not _FILLER.fullmatch(term.text)] or wanted
    telling = [term for term in meaningful if not _among(term, asked)] or meaningful
    stated = given if any(_DENIAL.fullmatch(term.text) for term in wanted) else _undenied(given)
    missing = [term for term in telling if not _among(term, stated)]
    if any(term.number for term in missing):
        return Score(0.0, "The answer lacks a number of the expected one.")
    found = len(telling) - len(missing)
    right = found >= SHARE_NEEDED * len(telling) > 0
    return Score(float(right), f"The answer has {found} of the {len(telling)} telling words of the expected one.")


def _undenied(terms: list[Term]) -> list[Term]:
    """Return the terms but for those that follow a "not"."""
    words = [term for term in terms if term.text not in ("in", "on", "at")]
    denied = [term for before, term in pairwise(words) if before.text != "no" and _DENIAL.fullmatch(before.text)]
    return [term for term in terms if not any(term is each for each in denied)]


def _among(term: Term, others: list[Term]) -> bool:
    if term.number:
        return any(map(term.agrees, others))
    return any(stem(term.text) == stem(other.text) for other in others)
