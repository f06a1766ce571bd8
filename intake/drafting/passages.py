"""Cuts a scope's history into passages short enough to show to a model, and finds those that belong together."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from benchmarks.models import Episode, from_stored
from benchmarks.scorers.matching import split_words
from formats.records import Span
from intake.drafting.drafts import Quote

PASSAGE_CHARS = 6_000
SHOWN_CHARS, SHOWN_PASSAGES = 24_000, 12  # in one request
FROM_ONE_EPISODE = 2
TAG_CHARS = 70  # around each passage that is shown


@dataclass(frozen=True)
class Passage:
    episode: Episode
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.episode.text[self.start : self.end]

    @property
    def place(self) -> tuple[int, int]:
        return self.episode.position, self.start


def count_passages(chars: int) -> int:
    return math.ceil(chars / PASSAGE_CHARS)


def is_small(chars: float, passages: float) -> bool:
    """Say whether a history fits in one request, and so is shown whole."""
    return chars + passages * TAG_CHARS <= SHOWN_CHARS


def passage_of(episode: Episode, number: int) -> Passage:
    return Passage(episode, _boundary(episode.text, number), _boundary(episode.text, number + 1))


def _boundary(text: str, number: int) -> int:
    """Return where a passage starts: between lines or else words, if there is such a place near."""
    limit = number * PASSAGE_CHARS
    if not 0 < limit < len(text):
        return min(limit, len(text))
    breaks = (text.rfind(mark, limit - PASSAGE_CHARS // 4, limit) + 1 for mark in "\n ")
    return next(filter(None, breaks), limit)


def locate(quoted: str, passages: Sequence[Passage], taken: Sequence[Quote] = ()) -> Quote | None:
    """Find a quote, and return it as the history spells it. Models retype the rest, so only its words must match."""
    words = re.findall(r"\w+", quoted)
    if not words:
        return None
    for pattern in (re.escape(quoted), r"(?i)(?<!\w)" + r"\W+".join(words) + r"(?!\w)"):
        matches = ((passage, re.search(pattern, passage.text)) for passage in passages)
        quotes = [
            Quote(Span(passage.episode.key, passage.start + found.start(), passage.start + found.end()), found[0])
            for passage, found in matches
            if found
        ]
        if quotes:
            return min(quotes, key=lambda quote: quote in taken)
    return None


class History:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.episodes = {episode.key: episode for episode in episodes}
        self._passages = [passage_of(e, n) for e in episodes for n in range(count_passages(len(e.text)))]
        self._holders = defaultdict[str, list[int]](list)
        for index, passage in enumerate(self._passages):
            for word in sorted(set(split_words(passage.text))):
                self._holders[word].append(index)
        self._sizes = [0.0] * len(self._passages)
        for word, holders in self._holders.items():
            weight = self._weight(word)
            for index in holders:
                self._sizes[index] += weight
        self.end = _end_of(episodes)
        self._small = is_small(sum(len(episode.text) for episode in episodes), len(self._passages))

    def around(self, first: Passage) -> list[Passage]:
        """Return a passage with those of other episodes that share its rarest words, or else with its neighbours."""
        if self._small:
            return self._passages
        nearest = sorted(self._passages, key=lambda each: abs(each.episode.position - first.episode.position))
        others = (each for each in (*self._like(first.text), *nearest) if each.episode.key != first.episode.key)
        return _fitted(first, others)

    def about(self, text: str) -> list[Passage]:
        if self._small:
            return self._passages
        first, *others = self._like(text) or self._passages
        return _fitted(first, others)

    def _like(self, text: str) -> list[Passage]:
        shared = defaultdict[int, float](float)
        for word in sorted(set(split_words(text)) & self._holders.keys()):
            weight = self._weight(word)
            for index in self._holders[word]:
                shared[index] += weight
        ranked = sorted(shared, key=lambda index: (-shared[index] / math.sqrt(self._sizes[index]), -index))
        return [self._passages[index] for index in ranked]

    def _weight(self, word: str) -> float:
        """Weigh a word by its rarity. What every passage has, such as a greeting, weighs almost nothing."""
        return math.log((len(self._passages) + 1) / len(self._holders[word])) ** 2


def _fitted(first: Passage, others: Iterable[Passage]) -> list[Passage]:
    """Return as many passages as one request holds, oldest first."""
    chosen, room, sources = {first.text: first}, SHOWN_CHARS - len(first.text), Counter([first.episode.key])
    for passage in others:
        if len(chosen) == SHOWN_PASSAGES:
            break
        text, source = passage.text, passage.episode.key
        if text not in chosen and len(text) <= room and sources[source] < FROM_ONE_EPISODE:
            chosen[text] = passage
            room -= len(text)
            sources[source] += 1
    return sorted(chosen.values(), key=lambda passage: passage.place)


def _end_of(episodes: Sequence[Episode]) -> tuple[datetime | None, int | None]:
    """Return a time just after all episodes, with its offset. Later appends cannot spoil a case that is asked then."""
    times = [(time, episode.utc_offset) for episode in episodes if (time := from_stored(episode.time))]
    last, offset = max(times, key=lambda pair: pair[0], default=(datetime.max, None))
    if len(times) < len(episodes) or last.year == datetime.max.year:
        return None, None
    return last + timedelta(minutes=1), offset
