"""Token matching: how like each of a question's words is to the likest word of each text.

Words in plain Latin letters are compared by meaning, where the embedder has a lexicon. All others are compared by
spelling, so no model is called for a word, and nothing is kept.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..chat import Lexicon
from ..text import clean
from .services import Samples, Served

MOST_TEXTS = 500  # in one call; the host's time on them is not the program's
MOST_WORDS = 64  # any after these match nothing
MOST_CHARS = 2_000  # that are read of each text
_AT_ONCE = 100  # texts, which bounds the memory that a call takes
_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # `\w` would cut a word at these
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}]){{1,40}}")


@dataclass(frozen=True)
class Match:
    lexicon: Lexicon | None = None
    budgeted = False

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        words = [clean(word[:40]).casefold() for word in asked["words"][:MOST_WORDS]]
        texts = [clean(text[:MOST_CHARS]).casefold() for text in asked["texts"][:MOST_TEXTS]]
        batches = [texts[start : start + _AT_ONCE] for start in range(0, len(texts), _AT_ONCE)]
        return lambda: Served([row for batch in batches for row in self._rows(words, batch)])

    def _rows(self, words: list[str], texts: list[str]) -> list[list[float]]:
        held = [_WORD.findall(text) for text in texts]
        vocabulary = list({word for each in held for word in each})
        likeness = self._by_meaning(words, vocabulary)
        likeness |= _by_spelling([word for word in words if word not in likeness], vocabulary)

        def best(word: str, text: str, its_words: list[str]) -> float:
            if _RUN.search(word):
                return _share_found(word, text)
            if not _WORD.fullmatch(word) and _WORD.search(word) and word in text:  # such as "e-mail", or a phrase
                return 1.0
            return max([0.0, *map(likeness[word].__getitem__, its_words)])

        return [[round(best(word, *each), 4) for word in words] for each in zip(texts, held, strict=True)]

    def _by_meaning(self, words: list[str], vocabulary: list[str]) -> dict[str, dict[str, float]]:
        asked, known = list(filter(_is_plain, words)), list(filter(_is_plain, vocabulary))
        if not (self.lexicon and asked):
            return {}
        rows = zip(asked, self.lexicon.cosines(asked, known), strict=True)
        return {word: defaultdict(float, zip(known, row, strict=True)) for word, row in rows}


def _is_plain(word: str) -> bool:
    return word.isascii() and word.isalpha()


def _by_spelling(words: Sequence[str], vocabulary: Sequence[str]) -> dict[str, dict[str, float]]:
    """Return the cosines between the words' sets of three letters in a row."""
    spellings = {other: _triples(other) for other in vocabulary} if words else {}
    likeness: dict[str, dict[str, float]] = {}
    for word in words:
        ours, likeness[word] = _triples(word), defaultdict(float)
        for other, theirs in spellings.items():
            if shared := len(ours & theirs):
                likeness[word][other] = shared / math.sqrt(len(ours) * len(theirs))
    return likeness


def _triples(word: str) -> set[str]:
    return {f" {word} "[start : start + 3] for start in range(len(word))}


def _share_found(word: str, text: str) -> float:
    """Return the share of the word's characters and pairs of them that the text has, for a script with no spaces."""
    parts = {*word, *(word[start : start + 2] for start in range(len(word) - 1))}
    return sum(part in text for part in parts) / len(parts)
