"""The built-in reranker: a cross-encoder for English, behind a cache."""

import json
from collections.abc import Sequence
from typing import Any

from ..chat import Reranker
from ..text import clean
from .downloads import RERANKER
from .lazy import Lazy
from .vector_cache import CachedEmbedder

MAX_TOKENS = 256  # of the query and the text together


def _load() -> Any:
    from .bert import Bert

    return Bert(RERANKER, MAX_TOKENS)


class CrossEncoder:
    """Scores one pair at a time, so that a score never depends on its batch."""

    def __init__(self) -> None:
        self._model = Lazy(_load)

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        return [self._model.get().relevance(clean(query), clean(text)) for text in texts]


class _Cached:
    """Caches a reranker's scores, each as a vector of one number."""

    def __init__(self, inner: Reranker) -> None:
        self._inner = inner
        self._cache = CachedEmbedder(self, RERANKER.name, "relevance.sqlite3")

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        return [score for (score,) in self._cache.embed([json.dumps([query, text]) for text in texts])]

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._inner.rerank(query, [text]) for query, text in map(json.loads, texts)]


shared_model = CrossEncoder()
_shared = Lazy(lambda: _Cached(shared_model))


def local_reranker() -> Reranker:
    """Return the process's one reranker. The model is loaded for the first pair that the cache lacks."""
    return _shared.get()
