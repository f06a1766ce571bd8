"""Real Chroma, with three changes: the host embeds, adds are batched, and searches are exact."""

import importlib
from collections.abc import Callable
from typing import Any

import chromadb
import numpy as np
from chromadb.api.models.CollectionCommon import CollectionCommon
from chromadb.api.types import DefaultEmbeddingFunction
from chromadb.config import Settings

from .exact_search import ExactSearch

for _name in ("chromadb.api.rust", "chromadb.telemetry.product.posthog", "chromadb.telemetry.opentelemetry"):
    importlib.import_module(_name)  # Chroma would import them on first use, once for each guest

BATCH = 2_000


def open_client(embed: Callable[[list[str]], list[list[float]]]) -> Any:
    def through_host(self: object, input: list[str]) -> list[Any]:  # noqa: A002 - Chroma checks the name
        return [np.array(vector, dtype=np.float32) for vector in embed(list(input))]

    DefaultEmbeddingFunction.__call__ = through_host  # type: ignore[method-assign]
    CollectionCommon._embed = _direct(CollectionCommon._embed)  # type: ignore[method-assign]
    client: Any = chromadb.EphemeralClient(Settings(anonymized_telemetry=False, allow_reset=True))
    server = client._server
    server.bindings = _Batching(server.bindings)
    ExactSearch(server).install()
    return client


def _direct(embed: Callable[..., Any]) -> Callable[..., Any]:
    """Chroma would parse the collection's configuration again for every text."""

    def direct(self: Any, input: Any, is_query: bool = False) -> Any:  # noqa: A002
        default = isinstance(self._embedding_function, DefaultEmbeddingFunction)
        configured = (self.configuration_json.get("embedding_function") or {}).get("name")
        return self._embedding_function(input) if default and configured == "default" else embed(self, input, is_query)

    return direct


class _Batching:
    """A thousand single adds take thirty times as long as one batch. Any other use of Chroma sends them first."""

    def __init__(self, bindings: Any) -> None:
        self._bindings = bindings
        self._widths: dict[tuple[str, ...], int] = {}
        self._waiting: dict[tuple[str, ...], dict[str, tuple[Any, ...]]] = {}

    def add(self, ids: list[str], collection: str, vectors: list[Any], *rest: Any) -> Any:
        *columns, tenant, database = rest
        place = (collection, tenant, database)
        if any(len(vector) != self._widths.get(place) for vector in vectors):  # Chroma may have to refuse it
            self._flush()
            result = self._bindings.add(ids, collection, vectors, *rest)
            self._widths[place] = len(vectors[0])
            return result
        records = self._waiting.setdefault(place, {})
        for index, key in enumerate(ids):  # an id that exists is passed over, as Chroma does
            records.setdefault(key, (vectors[index], *(_copy(column and column[index]) for column in columns)))
        if len(records) >= BATCH:
            self._flush()
        return True

    def __getattr__(self, name: str) -> Any:
        if name != "get_max_batch_size":
            self._flush()
        if name in ("delete_collection", "reset"):
            self._widths.clear()
        return getattr(self._bindings, name)

    def _flush(self) -> None:
        while self._waiting:
            (collection, tenant, database), records = self._waiting.popitem()
            rows = list(records.items())
            for start in range(0, len(rows), BATCH):
                ids, values = zip(*rows[start : start + BATCH], strict=True)
                vectors, *columns = (list(column) for column in zip(*values, strict=True))
                self._bindings.add(list(ids), collection, vectors, *columns, tenant, database)


def _copy(value: Any) -> Any:
    return dict(value) if isinstance(value, dict) else value
