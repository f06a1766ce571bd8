"""Recalls episodes as they were written, by the words that they share with the question. It needs no model."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from ..store.events import Event


def best(question: str, newest_first: Sequence[Event], room: int) -> tuple[str, tuple[str, ...]]:
    """Return up to `room` characters of the episodes that match best, and their ids."""
    wanted = _words(question)
    shared = {event.seq: wanted & _words(event.body["text"]) for event in newest_first}
    counts = Counter(word for words in shared.values() for word in words)
    weights = {word: math.log(1 + len(shared) / count) for word, count in counts.items()}
    texts: dict[str, str] = {}
    for event in sorted(newest_first, key=lambda event: -math.fsum(weights[word] for word in shared[event.seq])):
        if room <= 0:
            break
        texts[event.episode] = event.body["text"][:room]
        room -= len(texts[event.episode]) + 1
    return "\n".join(texts.values()), tuple(texts)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
