"""LoCoMo's official score."""

import re
import string
from functools import cache, lru_cache
from statistics import fmean
from typing import Any

from benchmarks.scorers.base import Score
from benchmarks.scorers.matching import Unjudged, overlap
from formats.records import CaseRecord
from mstar_runtime.door import Door

_PUNCTUATION = str.maketrans("", "", string.punctuation)


class LocomoF1(Unjudged):
    label = "LoCoMo F1"
    description = (
        "The F1 of the answer's stemmed words against the expected answer's, so every extra word costs. Lists are "
        'compared part by part, at their commas. Where the history holds no answer, the reply must say "not mentioned".'
    )

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        if case.category == "adversarial":
            declined = "not mentioned" in answer.lower() or "no information available" in answer.lower()
            return Score(
                float(declined),
                f"The history holds no answer, and the reply {'says' if declined else 'does not say'} so.",
            )
        if case.category == "multi-hop":
            given = [_stems(part) for part in answer.split(",")]
            best = [max(overlap(part, _stems(wanted)).value for part in given) for wanted in case.answer.split(",")]
            return Score(fmean(best), f"The expected parts score {', '.join(f'{value:.2f}' for value in best)}.")
        expected = case.answer.partition(";")[0] if case.category == "open-domain" else case.answer
        return overlap(_stems(answer), _stems(expected))


def _stems(text: str) -> list[str]:
    words = re.sub(r"\b(a|an|the|and)\b", " ", text.lower().translate(_PUNCTUATION)).split()
    return [stem(word) for word in words]


@lru_cache(maxsize=10_000)
def stem(word: str) -> str:
    return str(_stemmer().stem(word))


@cache
def _stemmer() -> Any:
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer()
