"""Real Chroma, with three changes: the host embeds, records are held back, and searches are exact.

Two of its faults are mended, and a write may have any number of records.
"""

import importlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

import chromadb
import numpy as np
from chromadb.api.client import Client
from chromadb.api.models.Collection import Collection
from chromadb.api.models.CollectionCommon import CollectionCommon
from chromadb.api.rust import RustBindingsAPI
from chromadb.api.types import DefaultEmbeddingFunction
from chromadb.config import Settings
from chromadb.errors import ChromaError

from .databases import Unsavable
from .exact_search import ExactSearch
from .holding import BATCH, Holding, copied, is_text, ordinary
from .postponed import Postponed, Vectors

for _name in ("chromadb.telemetry.product.posthog", "chromadb.telemetry.opentelemetry"):
    importlib.import_module(_name)  # Chroma would import them on first use, once for each guest

INDEXES = 65_536
MOST_RECORDS = 5_461  # that Chroma's core takes in one call
_BY_RECORD = ("ids", "embeddings", "metadatas", "documents", "uris")
_SETTINGS = Settings(anonymized_telemetry=False, allow_reset=True)  # slow to make, so made before the fork
_start = RustBindingsAPI.start


class _Client(Client):
    def __init__(self) -> None:
        self._opening = True
        super().__init__(settings=_SETTINGS)
        self._opening = False
        self._exact = ExactSearch(self._server)

    def _validate_tenant_database(self, tenant: str, database: str) -> None:
        if not self._opening:  # the default ones exist, and asking would start the core
            super()._validate_tenant_database(tenant, database)

    def saved(self) -> tuple[Any, ...]:
        return chromadb.__version__, self._holding.saved(), self._exact.saved()

    def restore(self, saved: tuple[Any, ...]) -> None:
        version, records, vectors = saved
        if version != chromadb.__version__:
            raise Unsavable("it was made with another Chroma")
        self._holding.restore(records, self._exact.restore(vectors))

    @property
    def _holding(self) -> Holding:
        holding: Holding = vars(self._server)["bindings"]
        return holding


def open_client(embed: Callable[[list[str]], Vectors], postponed: Postponed | None = None) -> Any:
    def through_host(self: object, input: list[str]) -> list[Any]:  # noqa: A002 - Chroma checks the name
        return [np.array(vector, dtype=np.float32) for vector in embed(list(input))]

    DefaultEmbeddingFunction.__call__ = through_host  # type: ignore[method-assign]
    CollectionCommon._embed = _direct(CollectionCommon._embed)  # type: ignore[method-assign]
    RustBindingsAPI.start = _start_when_needed  # type: ignore[method-assign]
    client = _Client()
    server: Any = client._server
    server.delete_collection = _emptying(server, server.delete_collection)
    client._exact.install()
    for name in ("_add", "_update", "_upsert"):
        setattr(server, name, _in_batches(getattr(server, name)))
    if postponed:
        _LateAdds(server, postponed).install()
    return client


def _direct(embed: Callable[..., Any]) -> Callable[..., Any]:
    """Call the host's embedder directly, since Chroma would parse the collection's configuration for every text."""

    def direct(self: Any, input: Any, is_query: bool = False) -> Any:  # noqa: A002
        return self._embedding_function(input) if _host_embeds(self) else embed(self, input, is_query)

    return direct


def _host_embeds(collection: Any) -> bool:
    configured = (collection.configuration_json.get("embedding_function") or {}).get("name")
    return isinstance(collection._embedding_function, DefaultEmbeddingFunction) and configured == "default"


def _start_when_needed(self: Any) -> None:
    self.bindings = Holding(partial(_core, self._system))


def _core(system: Any) -> Any:
    """Start Chroma's core with a large cache of indexes. It would go by the limit on open files, and lose vectors."""
    server: Any = SimpleNamespace(_system=system, hnsw_cache_size=INDEXES)
    _start(server)
    return server.bindings


def _in_batches(write: Callable[..., Any]) -> Callable[..., Any]:
    """Split a write that Chroma would refuse for its size, such as the passages of a very long episode."""

    def write_records(**options: Any) -> Any:
        if len(options["ids"]) <= MOST_RECORDS:
            return write(**options)
        columns = {name: options[name] for name in _BY_RECORD if options.get(name) is not None}
        for start in range(0, len(options["ids"]), BATCH):
            write(**options | {name: column[start : start + BATCH] for name, column in columns.items()})
        return True

    return write_records


def _emptying(server: Any, delete: Callable[..., None]) -> Callable[..., None]:
    """Empty a collection before deleting it, or later records would inherit the lists in its metadata."""

    def delete_collection(name: str, **place: str) -> None:
        with suppress(ChromaError):  # `delete` says what is wrong
            collection = server.get_collection(name, **place).id
            while ids := server._get(collection_id=collection, limit=BATCH, include=[], **place)["ids"]:
                server._delete(collection_id=collection, ids=ids, **place)
        delete(name, **place)

    return delete_collection


class _LateAdds:
    """Postpones embedding the documents that Chroma is sure to accept. Any other use of Chroma adds them first."""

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
        metadatas = checked["metadatas"] and [copied(each) for each in checked["metadatas"]]
        if not (documents and all(map(is_text, documents)) and ordinary(ids, [], None, metadatas, None, None)):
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
