"""Gathers the texts of many writes into one request for embeddings.

Writes run one after another, so each would otherwise wait for a request of its own.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

MOST_TEXTS = 256  # the write that sends them pays for all with its time
Vectors = list[list[float]]


class Postponed:
    def __init__(self, embed: Callable[[list[str]], Vectors]) -> None:
        self._embed = embed
        self._waiting: list[tuple[list[str], Callable[[Vectors], None]]] = []
        self.allowed = False

    @contextmanager
    def writing(self, *, more: bool) -> Iterator[None]:
        """Wrap one write. Unless `more` writes follow, embed all that waits when it ends."""
        self.allowed = more or bool(self._waiting)
        try:
            yield
        finally:
            self.allowed = False
            if not more:
                self.settle()

    def add(self, texts: list[str], use: Callable[[Vectors], None]) -> None:
        self._waiting.append((texts, use))
        if sum(len(texts) for texts, _ in self._waiting) >= MOST_TEXTS:
            self.settle()

    def settle(self) -> None:
        """Embed all that waits, and hand each caller its vectors."""
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        vectors = iter(self._embed([text for texts, _ in waiting for text in texts]))
        for texts, use in waiting:
            use([next(vectors) for _ in texts])
