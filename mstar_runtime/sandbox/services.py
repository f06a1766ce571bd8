"""What a program can ask of its host. Each service has a name, and all are asked in one kind of message."""

import hashlib
import math
from collections.abc import Callable, MutableMapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

from ..chat import Embedder, Message, Reply, Request, Reranker
from ..contract import MOST_RERANKED
from ..text import clean
from ..vectors import pack_vectors

Samples = MutableMapping[bytes, int]  # how often each request that may be answered differently has been made
_ROLES = ("system", "user", "assistant")


@dataclass(frozen=True)
class Served:
    value: Any  # JSON, for the guest
    key: str = ""  # of the stored reply, for the trace


class Service(Protocol):
    @property
    def budgeted(self) -> bool:
        """Whether a use counts against the program's budget of calls. Other reads go on while such a one waits."""

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        """Reads the guest's message, which may be anything, and returns the work that answers it.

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


@dataclass(frozen=True)
class Embed:
    embedder: Embedder
    budgeted = False

    def accept(self, asked: Any, samples: Samples) -> Callable[[], Served]:
        texts = [clean(str(text)) for text in asked["texts"]]
        return lambda: Served(pack_vectors(self.embedder.embed(texts) if texts else []))


@dataclass(frozen=True)
class Rerank:
    """The reranker reads English. Without one, or for another script, relevance is the likeness of embeddings."""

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


def _cosine(one: list[float], other: list[float]) -> float:
    return sum(a * b for a, b in zip(one, other, strict=True)) / (math.hypot(*one) * math.hypot(*other) or 1)


def _numbered(request: Request, samples: Samples) -> Request:
    """Each further sample of one request has a stored reply of its own."""
    if not request.temperature:
        return request
    digest = hashlib.sha256(ascii(request).encode()).digest()
    earlier = samples.get(digest, 0)
    samples[digest] = earlier + 1
    return replace(request, repeat=earlier)
