"""Embeddings from an endpoint. They go through a door like any call, so they are stored, capped and billed."""

import json
import time
from collections.abc import Sequence
from typing import Any

from ..chat import CHARS_A_TOKEN, Message, Reply, Request, Usage
from ..door import Door
from ..errors import RequestFault, TooLong, Transient, Unavailable
from ..text import clean
from ..vectors import pack_vectors, unpack_vectors
from .failures import Complaint, failure_of
from .settings import EndpointSettings
from .transport import exchange

BATCH = 64


class EmbeddingBackend:
    """Each message of a request is one text, and the reply's text is their vectors."""

    max_tokens = 0

    def __init__(self, settings: EndpointSettings) -> None:
        self.settings = settings
        self.identity = f"embeddings {settings.address} {settings.model}"

    def send(self, request: Request) -> Reply:
        texts, started = [message.content for message in request.messages], time.monotonic()
        answer = exchange(self.settings, "/embeddings", {"model": self.settings.model, "input": texts})
        if isinstance(answer, Complaint):
            raise failure_of(answer, self.settings)
        vectors = _vectors(answer)
        if len(vectors) != len(texts) or not all(vectors):
            raise Transient(f"{self.settings.host} did not return a vector for each text.", maybe_billed=True)
        reported = answer["usage"].get("prompt_tokens") if isinstance(answer.get("usage"), dict) else None
        tokens = reported if isinstance(reported, int) else sum(map(len, texts)) // CHARS_A_TOKEN + 1
        usage = Usage(tokens, seconds=time.monotonic() - started, estimated=tokens != reported)
        return Reply(json.dumps(pack_vectors(vectors)), usage)


class DoorEmbedder:
    def __init__(self, door: Door) -> None:
        self._door = door

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        sendable = [clean(text) or " " for text in texts]  # OpenAI refuses an empty string
        batches = (sendable[start : start + BATCH] for start in range(0, len(sendable), BATCH))
        try:
            return [vector for batch in batches for vector in self._fitted(batch)]
        except RequestFault as fault:
            raise Unavailable(str(fault)) from None

    def _fitted(self, texts: list[str]) -> list[list[float]]:
        """A text too long for the model is embedded by its start, as a local embedder would."""
        try:
            reply = self._door.ask(Request(tuple(Message("user", text) for text in texts), stage="embed"))
        except TooLong:
            if len(texts) > 1:
                return self._fitted(texts[: len(texts) // 2]) + self._fitted(texts[len(texts) // 2 :])
            if len(texts[0]) < 100:
                raise
            return self._fitted([texts[0][: len(texts[0]) // 2]])
        return unpack_vectors(json.loads(reply.text))


def _vectors(answer: dict[str, Any]) -> list[list[float]]:
    try:
        rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
        return [[float(value) for value in row["embedding"]] for row in rows]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []
