"""Embeddings from an endpoint. They go through a door like any call, so they are stored, capped and billed."""

import json
import math
import time
from collections.abc import Sequence
from typing import Any

from ..chat import CHARS_A_TOKEN, Message, Reply, Request, Usage
from ..door import Door
from ..errors import ModelError, Rejected, RequestFault, TooLong, Transient, Unavailable
from ..text import clean
from ..vectors import pack_vectors, unpack_vectors
from .failures import Complaint, failure_of
from .replies import reported_cost
from .settings import EndpointSettings
from .transport import exchange

BATCH = 64
SHORTEST_SPLIT = 100  # characters
_TOO_LONG = r"maximum (input|context) length|tokens.per.(request|submitted batch)|too many tokens|less than \d+ tokens"
_TOO_MANY = r"batch.size|too many inputs|at most \d+ (requests|inputs|items)"


class _TooMany(TooLong):
    """The batch has more texts than the endpoint takes."""


class EmbeddingBackend:
    """A door's back end. Each message of a request is one text, and the reply's text is their vectors."""

    max_tokens = 0

    def __init__(self, settings: EndpointSettings) -> None:
        self.settings = settings
        self.identity = f"embeddings {settings.address} {settings.model}"

    def send(self, request: Request) -> Reply:
        texts, started = [message.content for message in request.messages], time.monotonic()
        answer = exchange(self.settings, "/embeddings", {"model": self.settings.model, "input": texts})
        if isinstance(answer, Complaint):
            raise _failure(answer, self.settings)
        vectors = _vectors(answer)
        if len(vectors) != len(texts) or not all(vectors):
            raise Transient(f"{self.settings.host} did not return a vector for each text.", maybe_billed=True)
        given = answer["usage"] if isinstance(answer.get("usage"), dict) else {}
        reported = given.get("prompt_tokens")
        tokens = reported if isinstance(reported, int) else sum(map(len, texts)) // CHARS_A_TOKEN + 1
        usage = Usage(
            tokens, seconds=time.monotonic() - started, estimated=tokens != reported, cost=reported_cost(given)
        )
        return Reply(json.dumps(pack_vectors(vectors)), usage)


class DoorEmbedder:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._most = BATCH  # texts that the endpoint is thought to take at once

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        try:
            return self._in_batches(sendable(texts))
        except RequestFault as fault:
            raise Unavailable(str(fault)) from None

    def _in_batches(self, texts: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = []
        while len(vectors) < len(texts):
            vectors += self._fitted(texts[len(vectors) : len(vectors) + self._most])
        return vectors

    def _fitted(self, texts: list[str]) -> list[list[float]]:
        """Embed a batch, and split it if it is refused. A refusal in unknown words may be about its size too."""
        try:
            return unpack_vectors(json.loads(self._door.ask(request_for(texts)).text))
        except (TooLong, Rejected) as refusal:
            if half := len(texts) // 2:
                if isinstance(refusal, _TooMany):
                    self._most = min(self._most, half)
                return self._in_batches(texts[:half]) + self._in_batches(texts[half:])
            if isinstance(refusal, Rejected) or len(texts[0]) < SHORTEST_SPLIT:
                raise
        return [self._in_halves(texts[0])]

    def _in_halves(self, text: str) -> list[float]:
        """Embed a long text as the mean of its halves' vectors, at their length, so that all of it can be found."""
        [first], [second] = self._fitted([text[: len(text) // 2]]), self._fitted([text[len(text) // 2 :]])
        both = [a + b for a, b in zip(first, second, strict=True)]
        scale = (math.hypot(*first) + math.hypot(*second)) / 2 / (math.hypot(*both) or 1)
        return [value * scale for value in both]


def sendable(texts: Sequence[str]) -> list[str]:
    return [clean(text) or " " for text in texts]  # OpenAI refuses an empty string


def request_for(texts: Sequence[str]) -> Request:
    return Request(tuple(Message("user", text) for text in texts), stage="embed")


def _failure(complaint: Complaint, settings: EndpointSettings) -> ModelError:
    if complaint.status in (400, 413, 422) and not complaint.says("per min"):
        said = f"{settings.host} answered {complaint.status}: {complaint.words}"
        if complaint.says(_TOO_LONG):
            return TooLong(said)
        if complaint.says(_TOO_MANY):
            return _TooMany(said)
    return failure_of(complaint, settings)


def _vectors(answer: dict[str, Any]) -> list[list[float]]:
    try:
        rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
        return [[float(value) for value in row["embedding"]] for row in rows]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []
