"""Embeddings from an endpoint."""

from collections.abc import Sequence
from typing import Any

from ..errors import RequestFault, TooLong, Transient, Unavailable
from ..text import clean
from ..throttle import Backoff, shared_throttle
from .failures import Complaint, failure_of
from .settings import EndpointSettings
from .transport import exchange

BATCH = 64
CONCURRENCY = 8


class EndpointEmbedder:
    def __init__(self, settings: EndpointSettings, patience: float = 60.0) -> None:
        self.settings = settings
        self.identity = f"{settings.address} {settings.model}"
        self._patience = patience
        self._throttle = shared_throttle(f"embeddings {self.identity}", CONCURRENCY)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        sendable = [clean(text) or " " for text in texts]  # OpenAI refuses an empty string
        batches = (sendable[start : start + BATCH] for start in range(0, len(sendable), BATCH))
        try:
            return [vector for batch in batches for vector in self._fitted(batch)]
        except RequestFault as fault:
            raise Unavailable(str(fault)) from None

    def _fitted(self, texts: list[str]) -> list[list[float]]:
        """A text too long for the model is embedded by its start, as a local embedder would."""
        backoff = Backoff(self._throttle, self._patience)
        try:
            return backoff.retry(lambda: self._attempt(texts, backoff))
        except TooLong:
            if len(texts) > 1:
                return self._fitted(texts[: len(texts) // 2]) + self._fitted(texts[len(texts) // 2 :])
            if len(texts[0]) < 100:
                raise
            return self._fitted([texts[0][: len(texts[0]) // 2]])

    def _attempt(self, texts: list[str], backoff: Backoff) -> list[list[float]]:
        with backoff.slot():
            answer = exchange(self.settings, "/embeddings", {"model": self.settings.model, "input": texts})
            if isinstance(answer, Complaint):
                raise failure_of(answer, self.settings)
            vectors = _vectors(answer)
            if len(vectors) != len(texts) or not all(vectors):
                raise Transient(f"{self.settings.host} did not return a vector for each text.")
            return vectors


def _vectors(answer: dict[str, Any]) -> list[list[float]]:
    try:
        rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
        return [[float(value) for value in row["embedding"]] for row in rows]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []
