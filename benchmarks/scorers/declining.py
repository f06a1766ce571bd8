"""A case that the history cannot answer is passed by saying so, whatever the dataset's scorer."""

import re

from benchmarks.scorers.base import Score, Scorer
from benchmarks.scorers.judged import consult
from benchmarks.scorers.matching import split_words
from formats.records import CaseRecord
from mstar_runtime.contract import Field
from mstar_runtime.door import Door

UNANSWERABLE = "unanswerable"  # the key in a case's `extra`. It holds "I don't know", in the case's language.

_DECLINED = Field("declined", {"type": "boolean"})
_NOT = r"(?:not|never|cannot|unable to|\w+n[ ]t|dont|cant)"
_RECORD = r"(?:information|info|records?|mention|memory|memories|idea|details?|data|evidence|indication|way to know)"
_DECLINES = re.compile(
    rf"""\b(?: (?:i|we) (?:[ ]\w+){{0,3}}? [ ]{_NOT} (?:[ ]\w+){{0,2}}?
            [ ](?:know|recall|remember|have|find|see|say|tell|answer|determine|sure|certain|aware|told)
        | {_NOT} (?:[ ]\w+){{0,3}}? [ ](?:mention(?:ed)?|specif(?:y|ied)|stated?|recorded|known|determined?|told[ ]me
            | shared?|said|say|provided|discussed|came[ ]up|come[ ]up|in[ ](?:my|the|our)[ ](?:memory|history|records))
        | (?:no|{_NOT}(?:[ ]\w+){{0,2}}?[ ](?:any|enough)|insufficient) (?:[ ]\w+)?? [ ]{_RECORD}
        | nothing[ ](?:in|about|on) | (?:^|is[ ])(?:unknown|unclear|unanswerable)
        | ^(?:{_NOT}|do[ ]not)[ ](?:know|sure|tell|find|answer) | ^(?:not[ ](?:available|found)|n[ ]a)$ )\b""",
    re.VERBOSE,
)
_GUESSES = re.compile(
    r"\b(?:(?:probably|likely|perhaps|maybe|possibly|presumably)(?! (?:you|we|check|ask|try)\b)"
    r"|(?:my|best|i d|i would|i ll) guess|i (?:think|believe) (?:it|that|he|she|they|the)"
    r"|(?:but|though|however) (?:it|that|the answer) (?:s|is|was|might be|may be|could be|must be)(?! not\b|n t\b))\b"
)


def declines(answer: str, own_words: str = "") -> bool:
    """Tell whether the answer says that it does not know, in English or in `own_words`, and makes no guess."""
    said, own = (" ".join(split_words(text)) for text in (answer, own_words))
    return bool(_DECLINES.search(said) or (own and f" {own} " in f" {said} ")) and not _GUESSES.search(said)


def is_unanswerable(case: CaseRecord) -> bool:
    """Tell whether the case is marked as having no answer, and no person has since given it one."""
    own_words = case.extra.get(UNANSWERABLE)
    return isinstance(own_words, str) and declines(case.answer, own_words)


def copies_reference(case: CaseRecord, answer: str) -> bool:
    """Say whether the answer is an accepted one, but for capitals and a last full stop. That needs no judge."""
    return _plain(answer) in map(_plain, case.answers)


def _plain(text: str) -> list[str]:
    return text.casefold().strip().removesuffix(".").split()


def judge_calls(scorer: Scorer, case: CaseRecord) -> int:
    """Return the most calls that `score_with` makes, given a judge."""
    return 1 if is_unanswerable(case) else scorer.judge_calls(case)


def score_with(scorer: Scorer, case: CaseRecord, answer: str, judge: Door | None) -> Score:
    if not is_unanswerable(case):
        return scorer.score(case, answer, judge)
    if judge is None or copies_reference(case, answer):
        return _score(declines(answer, case.answer))
    declined, _, key = consult(judge, "declined", _DECLINED, lambda _: True, case, answer, "")
    return _score(declined, key)


def _score(declined: bool, *calls: str) -> Score:
    said = "says so" if declined else "does not say so, or guesses"
    return Score(float(declined), f"The history holds no answer, and the reply {said}.", calls=calls)
