"""A long text as a row of words, in which any run of words is found without reading it again."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from benchmarks.evaluation.diagnosis import PHRASE_WORDS, word_runs
from benchmarks.scorers.matching import split_words


def words_of(text: str) -> list[str]:
    """Split a text into words, also at the line breaks that JSON has escaped."""
    return split_words(text.replace("\\n", " "))


class Wording:
    def __init__(self, words: list[str]) -> None:
        self.words = words

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(words_of(text))

    @cached_property
    def phrases(self) -> "RunIndex":
        return RunIndex(self.words, PHRASE_WORDS)

    @cached_property
    def singles(self) -> "RunIndex":
        return RunIndex(self.words, 1)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.words)

    def at(self, place: int) -> str:
        return self.words[place] if 0 <= place < len(self.words) else ""

    def between(self, start: int, stop: int) -> list[str]:
        """Return the words in a range, with "" for each place beyond the text."""
        return [self.at(place) for place in range(start, stop)]

    def find(self, run: list[str]) -> Iterator[int]:
        """Yield each place where the run starts. Only the places of its rarest part are tried."""
        index = self.phrases if len(run) >= PHRASE_WORDS else self.singles
        places = index.places(run)
        if places:
            offset = min(range(len(places)), key=lambda each: len(places[each]))
            starts = (index.start(each) - offset for each in places[offset])
            yield from (start for start in starts if start >= 0 and self.words[start : start + len(run)] == run)

    def holds(self, run: list[str]) -> bool:
        return next(self.find(run), None) is not None


class RunIndex:
    """Every run of one length, sorted by its hash: a dict of them would take ten times the memory."""

    def __init__(self, words: list[str], length: int) -> None:
        self.length = length
        hashes = self._hashes(words)
        self._starts = np.argsort(hashes, kind="stable")
        self._sorted = hashes[self._starts]

    def places(self, words: list[str]) -> Sequence[range]:
        """Return the entries here of each run in `words`, in the order of the text."""
        hashes = self._hashes(words)
        first, last = self._sorted.searchsorted(hashes, "left"), self._sorted.searchsorted(hashes, "right")
        return list(map(range, first.tolist(), last.tolist()))

    def start(self, entry: int) -> int:
        return int(self._starts[entry])

    def _hashes(self, words: list[str]) -> np.ndarray:
        return np.fromiter(map(hash, word_runs(words, self.length)), np.int64)
