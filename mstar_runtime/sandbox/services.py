"""What a program can ask of its host. Each service has a name, and all are asked in one kind of message."""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, runtime_checkable

from ..chat import Embedder, Message, Reply, Request, Reranker, Sources
from ..contract import MAX_QUERY_CHARS, MOST_RERANKED
from ..text import clean
from ..vectors import pack_vectors

Samples = MutableMapping[bytes, int]  # how often each request that may be answered differently has been made
_ROLES = ("system", "user", "assistant")


@dataclass(frozen=True)
class Served:
    value: Any  # JSON, for the guest
    key: str = ""  # of the stored reply, for the trace
    seconds: float = 0  # that a source took, whenever it was asked. A model's are counted with its calls.


class Service(Protocol):
    @property
    def budgeted(self) -> bool:
        """Tell whether a use counts against the program's budget of calls. Other reads go on while it waits."""

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        """Read the guest's message, which may be anything, and return the work that answers it.

        The work gives the same answer to the same request, since what stands behind it stores its replies.
        The program is told of a RequestFault from it. Any other error ends the step.
        """


@dataclass(frozen=True)
class Chat:
    complete: Callable[[Request], Reply]
    budgeted = True

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        messages = tuple(Message(role if role in _ROLES else "user", clean(text)) for role, text in asked["messages"])
        temperature = None if asked["temperature"] is None else min(2.0, max(0.0, float(asked["temperature"])))
        request = _numbered(Request(messages, stage="toolkit", temperature=temperature), samples)
        return lambda: self._serve(request)

    def _serve(self, request: Request) -> Served:
        reply = self.complete(request)
        return Served({"text": reply.text, "usage": asdict(reply.usage)}, reply.key)


@runtime_checkable
class StoringEmbedder(Protocol):
    def stored(self, text: str) -> list[float] | None:
        """Return the text's vector, if it has already been paid for."""

    def take_costs(self) -> list[float | None]:
        """Return the cost of each text first met since the last call, stored or not. None is unknown."""


def embedding_costs(embedder: Embedder) -> list[float | None]:
    """Take the costs that an embedder has run up. A built-in one has none."""
    return embedder.take_costs() if isinstance(embedder, StoringEmbedder) else []


class Embed:
    budgeted = False

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._columns: list[list[str]] = []
        self._ahead: dict[str, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def expecting(self, columns: Iterable[Sequence[str]]) -> Iterator[None]:
        """Embed a whole column once any one of its texts is asked for, since the rest are likely to follow."""
        self._columns = [list(dict.fromkeys(map(clean, column))) for column in columns]
        try:
            yield
        finally:
            self._columns, self._ahead = [], {}

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        texts = [clean(str(text)) for text in asked["texts"]]
        return lambda: Served(self._expected(texts) or self._embed(texts))

    def _expected(self, texts: list[str]) -> list[str]:
        if len(texts) != 1:
            return []
        with self._lock:
            if texts[0] not in self._ahead:
                column = next((column for column in self._columns if texts[0] in column), [])
                # A replay must stay free, and what it replays may never have asked for the rest.
                if column and isinstance(self.embedder, StoringEmbedder) and (known := self.embedder.stored(texts[0])):
                    return pack_vectors([known])
                self._ahead.update(zip(column, self._embed(column), strict=True))
            return [self._ahead[text] for text in texts if text in self._ahead]

    def _embed(self, texts: list[str]) -> list[str]:
        return pack_vectors(self.embedder.embed(texts)) if texts else []


@dataclass(frozen=True)
class Rerank:
    """Scores texts with the reranker, which reads English. Without it, or for another script, compares embeddings."""

    embedder: Embedder
    reranker: Reranker | None = None
    budgeted = False

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        query, texts = clean(asked["query"]), [clean(text) for text in asked["texts"][:MOST_RERANKED]]
        return lambda: Served(self._scores(query, texts) if texts else [])

    def _scores(self, query: str, texts: list[str]) -> list[float]:
        letters = [letter for letter in query if letter.isalpha()]
        if self.reranker and 2 * sum(letter.isascii() for letter in letters) >= len(letters):
            return self.reranker.rerank(query, texts)
        wanted, *vectors = self.embedder.embed([query, *texts])
        return [_cosine(wanted, vector) for vector in vectors]


@dataclass(frozen=True)
class Lookup:
    sources: Sources | None = None
    budgeted = True

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        source, query = clean(asked["source"]), clean(asked["query"])[:MAX_QUERY_CHARS].strip()
        return lambda: self._serve(source, query) if query else Served([])

    def _serve(self, source: str, query: str) -> Served:
        reply = self.sources and self.sources.lookup(source, query)
        return Served(json.loads(reply.text), reply.key, reply.usage.seconds) if reply else Served(None)


def _cosine(one: list[float], other: list[float]) -> float:
    return sum(a * b for a, b in zip(one, other, strict=True)) / (math.hypot(*one) * math.hypot(*other) or 1)


def _numbered(request: Request, samples: Samples) -> Request:
    """Number each further sample of one request, so that it has a stored reply of its own."""
    if not request.temperature:
        return request
    digest = hashlib.sha256(ascii(request).encode()).digest()
    earlier = samples.get(digest, 0)
    samples[digest] = earlier + 1
    return replace(request, repeat=earlier)
