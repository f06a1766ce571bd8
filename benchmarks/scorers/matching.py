"""Scorers that compare words, with no model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from benchmarks.records import CaseRecord
from benchmarks.scorers.base import Score
from mstar_runtime.door import Door

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no space between words, so each character counts as one.
_UNSPACED = re.compile(
    "([\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff])"
)
_ASCII_SYMBOLS = "$+<=>^`|~"
_ARTICLES = {"a", "an", "the"}


def tokens(text: str) -> list[str]:
    """Lower case, with no punctuation, and no articles unless there is nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    kept = "".join(c for c in folded if c not in _ASCII_SYMBOLS and not unicodedata.category(c).startswith("P"))
    words = _UNSPACED.sub(r" \1 ", kept).split()
    return [word for word in words if word not in _ARTICLES] or words or folded.split()


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", _UNSPACED.sub(r" \1 ", text.casefold()))


def overlap(answer: Sequence[str], expected: Sequence[str]) -> Score:
    shared = (Counter(answer) & Counter(expected)).total()
    value = 2 * shared / (len(answer) + len(expected)) if shared else 0.0
    return Score(
        value, f"The answer has {shared} of the {len(expected)} expected words, and {len(answer) - shared} others."
    )


class Unjudged:
    def judge_calls(self, case: CaseRecord) -> int:
        return 0


class TokenF1(Unjudged):
    label = "token F1"
    description = (
        "The F1 of the answer's words against the expected answer's, ignoring case, punctuation and articles. "
        "Every extra word costs, so the shortest complete answer scores best."
    )

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        return overlap(tokens(answer), tokens(case.answer))


class ExactMatch(Unjudged):
    label = "exact match"
    description = "1 if the answer is the expected one, ignoring case, punctuation and articles, and otherwise 0."

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        same = tokens(answer) == tokens(case.answer)
        return Score(float(same), f"The answer {'matches' if same else 'differs from'} the expected one.")


class Contains(Unjudged):
    label = "contains"
    description = "1 if the expected answer's words appear together in the answer, and otherwise 0."

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        found = f" {' '.join(tokens(case.answer))} " in f" {' '.join(tokens(answer))} " and bool(case.answer)
        return Score(float(found), f"The answer {'contains' if found else 'does not contain'} the expected one.")


class GamesWon(Unjudged):
    """For datasets with an environment, which decides the score itself."""

    label = "share of games won"
    description = "The agent reads the memory once, and then plays. A game that it wins scores 1, and any other 0."

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        return Score(0.0, "This case is not a game.")
