"""Version 1 of the scorers that compare words. Stored scores and the paper's preset need it to stay as it is."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.scorers.base import Score
from formats.records import CaseRecord
from mstar_runtime.door import Door
from mstar_runtime.text import counted

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no space between words, so each character counts as one.
_UNSPACED = re.compile(
    "([\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff])"
)
_ASCII_SYMBOLS = "$+<=>^`|~"
_ARTICLES = {"a", "an", "the"}


def spaced(text: str) -> str:
    return _UNSPACED.sub(r" \1 ", text)


def tokens(text: str) -> list[str]:
    """Return the words in lower case, with no punctuation, and no articles unless there is nothing else."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    kept = "".join(c for c in folded if c not in _ASCII_SYMBOLS and not unicodedata.category(c).startswith("P"))
    words = spaced(kept).split()
    return [word for word in words if word not in _ARTICLES] or words or folded.split()


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", spaced(text.casefold()))


def overlap(answer: Sequence[str], expected: Sequence[str]) -> Score:
    return f1_of((Counter(answer) & Counter(expected)).total(), len(answer), len(expected))


def f1_of(shared: int, given: int, expected: int) -> Score:
    value = 2 * shared / (given + expected) if shared else 0.0
    others = counted(given - shared, "other")
    return Score(value, f"The answer has {shared} of the {expected} expected words, and {others}.")


class Unjudged:
    def judge_calls(self, case: CaseRecord) -> int:
        return 0


class BestMatch(Unjudged, ABC):
    """A scorer that compares with each accepted answer, and keeps the best score."""

    @abstractmethod
    def compare(self, answer: str, expected: str) -> Score: ...

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        scores = {expected: self.compare(answer, expected) for expected in case.answers or ("",)}
        closest, best = max(scores.items(), key=lambda pair: pair[1].value)
        if len(scores) == 1 or not best.value:
            return best
        return replace(best, reason=f'{best.reason} The closest accepted answer is "{closest}".')


class TokenF1(BestMatch):
    label = "token F1"
    description = (
        "The F1 of the answer's words against the expected answer's, ignoring case, punctuation and articles. "
        "Missing words and extra words both lower it."
    )

    def compare(self, answer: str, expected: str) -> Score:
        return overlap(tokens(answer), tokens(expected))


class ExactMatch(BestMatch):
    label = "exact match"
    description = "1 if the answer is the expected one, ignoring case, punctuation and articles, and otherwise 0."

    def compare(self, answer: str, expected: str) -> Score:
        same = tokens(answer) == tokens(expected)
        return Score(float(same), f"The answer {'matches' if same else 'differs from'} the expected one.")


class Contains(BestMatch):
    label = "contains"
    description = "1 if the expected answer's words appear together in the answer, and otherwise 0."

    def compare(self, answer: str, expected: str) -> Score:
        found = f" {' '.join(tokens(expected))} " in f" {' '.join(tokens(answer))} " and bool(expected)
        return Score(float(found), f"The answer {'contains' if found else 'does not contain'} the expected one.")


class GamesWon(Unjudged):
    """The scorer of datasets with an environment, which decides the score itself."""

    label = "share of games won"
    description = "The agent reads the memory once, and then plays. A game that it wins scores 1, and any other 0."

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        return Score(0.0, "This case is not a game.")
