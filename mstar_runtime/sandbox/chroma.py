"""Real Chroma, with three changes: the host embeds, adds are batched, and searches are exact. Two faults are mended."""

import importlib
import math
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import chromadb
import numpy as np
from chromadb.api.models.Collection import Collection
from chromadb.api.models.CollectionCommon import CollectionCommon
from chromadb.api.rust import RustBindingsAPI
from chromadb.api.types import DefaultEmbeddingFunction
from chromadb.config import Settings
from chromadb.errors import ChromaError

from ..text import clean
from .exact_search import ExactSearch
from .postponed import Postponed, Vectors

for _name in ("chromadb.telemetry.product.posthog", "chromadb.telemetry.opentelemetry"):
    importlib.import_module(_name)  # Chroma would import them on first use, once for each guest

BATCH = 2_000
INDEXES = 65_536


def open_client(embed: Callable[[list[str]], Vectors], postponed: Postponed | None = None) -> Any:
    def through_host(self: object, input: list[str]) -> list[Any]:  # noqa: A002 - Chroma checks the name
        return [np.array(vector, dtype=np.float32) for vector in embed(list(input))]

    DefaultEmbeddingFunction.__call__ = through_host  # type: ignore[method-assign]
    CollectionCommon._embed = _direct(CollectionCommon._embed)  # type: ignore[method-assign]
    RustBindingsAPI.start = _roomy(RustBindingsAPI.start)  # type: ignore[method-assign]
    client: Any = chromadb.EphemeralClient(Settings(anonymized_telemetry=False, allow_reset=True))
    server = client._server
    server.bindings = _Batching(server.bindings)
    server.delete_collection = _emptying(server, server.delete_collection)
    ExactSearch(server).install()
    if postponed:
        _LateAdds(server, postponed).install()
    return client


def _direct(embed: Callable[..., Any]) -> Callable[..., Any]:
    """Chroma would parse the collection's configuration again for every text."""

    def direct(self: Any, input: Any, is_query: bool = False) -> Any:  # noqa: A002
        return self._embedding_function(input) if _host_embeds(self) else embed(self, input, is_query)

    return direct


def _host_embeds(collection: Any) -> bool:
    configured = (collection.configuration_json.get("embedding_function") or {}).get("name")
    return isinstance(collection._embedding_function, DefaultEmbeddingFunction) and configured == "default"


def _roomy(start: Callable[[Any], None]) -> Callable[..., None]:
    """Chroma sizes its cache of indexes by the limit on open files, and an index that falls out loses its vectors."""

    def start_roomy(self: Any) -> None:
        self.hnsw_cache_size = INDEXES
        start(self)

    return start_roomy


def _emptying(server: Any, delete: Callable[..., None]) -> Callable[..., None]:
    """Chroma keeps the lists in a deleted collection's metadata, and later records would inherit them."""

    def delete_collection(name: str, **place: str) -> None:
        with suppress(ChromaError):  # `delete` says what is wrong
            collection = server.get_collection(name, **place).id
            while ids := server._get(collection_id=collection, limit=BATCH, include=[], **place)["ids"]:
                server._delete(collection_id=collection, ids=ids, **place)
        delete(name, **place)

    return delete_collection


class _LateAdds:
    """Documents that Chroma is sure to accept wait for their embeddings. Any other use of Chroma adds them first."""

    USES = ("_add", "_update", "_upsert", "_delete", "_get", "_query", "_search", "_count", "_peek", "_fork")
    UPSETS = ("_modify", "delete_collection", "delete_database", "reset")

    def __init__(self, server: Any, postponed: Postponed) -> None:
        self._server, self._postponed = server, postponed
        self._plain_add = Collection.add
        self._proven: set[Any] = set()  # the collections that have taken the host's vectors

    def install(self) -> None:
        def add(collection: Any, *arguments: Any, **options: Any) -> None:
            self._add(collection, *arguments, **options)

        Collection.add = wraps(self._plain_add)(add)  # type: ignore[method-assign,assignment]
        for name in (*self.USES, *self.UPSETS):
            setattr(self._server, name, self._settling(getattr(self._server, name), upsets=name in self.UPSETS))

    def _settling(self, use: Callable[..., Any], *, upsets: bool) -> Callable[..., Any]:
        def settled(*arguments: Any, **options: Any) -> Any:
            self._postponed.settle()
            if upsets:
                self._proven.clear()
            return use(*arguments, **options)

        return settled

    def _add(self, collection: Any, *arguments: Any, **options: Any) -> None:
        ours = not arguments and {"ids", "documents"} <= options.keys() <= {"ids", "documents", "metadatas"}
        ours = ours and collection._client is self._server and _host_embeds(collection)
        if ours and self._postponed.allowed and collection.id in self._proven and self._postpone(collection, **options):
            return
        self._plain_add(collection, *arguments, **options)
        if ours:
            self._proven.add(collection.id)

    def _postpone(self, collection: Any, ids: Any, documents: Any, metadatas: Any = None) -> bool:
        try:
            stand_ins = np.zeros((1 if isinstance(ids, str) else len(ids), 1), np.float32)
            checked = collection._validate_and_prepare_add_request(ids, stand_ins, metadatas, documents, None, None)
        except (ChromaError, TypeError, ValueError):
            return False
        ids, documents = list(checked["ids"]), list(checked["documents"] or ())
        metadatas = checked["metadatas"] and [_copy(each) for each in checked["metadatas"]]
        if not (documents and all(map(_text, documents)) and _ordinary(ids, [], None, metadatas, None, None)):
            return False

        def add(vectors: Vectors) -> None:
            self._server._add(
                collection_id=collection.id,
                ids=ids,
                embeddings=[np.array(vector, np.float32) for vector in vectors],
                metadatas=metadatas,
                documents=documents,
                uris=None,
                tenant=collection.tenant,
                database=collection.database,
            )

        self._postponed.add(documents, add)
        return True


class _Batching:
    """A thousand single adds take thirty times as long as one batch. Any other use of Chroma sends them first."""

    def __init__(self, bindings: Any) -> None:
        self._bindings = bindings
        self._widths: dict[tuple[str, ...], int] = {}
        self._waiting: dict[tuple[str, ...], dict[str, tuple[Any, ...]]] = {}

    def add(self, ids: list[str], collection: str, vectors: list[Any], *rest: Any) -> Any:
        *columns, tenant, database = rest
        place = (collection, tenant, database)
        if not _ordinary(ids, vectors, self._widths.get(place), *columns):  # if Chroma refuses it, it must do so now
            self._flush()
            result = self._bindings.add(ids, collection, vectors, *rest)
            self._widths[place] = len(vectors[0])
            return result
        records = self._waiting.setdefault(place, {})
        for index, key in enumerate(ids):  # an id that exists is passed over, as Chroma does
            records.setdefault(key, (vectors[index].copy(), *(_copy(column and column[index]) for column in columns)))
        if len(records) >= BATCH:
            self._flush()
        return True

    def __getattr__(self, name: str) -> Any:
        if name != "get_max_batch_size":
            self._flush()
        if name in ("delete_collection", "delete_database", "reset"):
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


def _ordinary(ids: list[str], vectors: list[Any], width: int | None, metadatas: Any, documents: Any, uris: Any) -> bool:
    """Whether Chroma is sure to accept these records. Its Python side has checked them, but its core refuses more."""
    return (
        len(ids) <= BATCH
        and all(key and _text(key) for key in ids)
        and all(v.shape == (width,) and v.dtype == np.float32 and np.isfinite(v).all() for v in vectors)
        and all(text is None or _text(text) for column in (documents, uris) for text in column or ())
        and all(_key(key) and _value(value) for each in metadatas or () for key, value in (each or {}).items())
    )


def _text(value: Any) -> bool:
    return type(value) is str and clean(value) == value


def _key(key: Any) -> bool:
    return _text(key) and key != "" and not key.startswith(("#", "$", "chroma:"))


def _value(value: Any) -> bool:
    if type(value) is list:
        return all(map(_value, value))
    if type(value) is int:
        return abs(value) < 2**63
    return math.isfinite(value) if isinstance(value, float) else type(value) is bool or _text(value)


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(each) for key, each in value.items()}
    return list(value) if isinstance(value, list) else value
