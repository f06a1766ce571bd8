"""Finds nearest neighbours by comparing every vector. Chroma still holds the records and applies the filters.

Two builds of Chroma's graph from the same records can return different neighbours, however wide they search, and a
run would then not repeat.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
from chromadb.errors import NotFoundError

from .databases import Unsavable

_COLUMNS = ("embeddings", "documents", "uris", "metadatas")
_FILTERS = ("ids", "where", "where_document")
_PAGE = 5_000


class _Vectors:
    def __init__(self, space: str) -> None:
        self.space = space
        self.by_id: dict[str, Any] = {}
        self._first_rows: Any = ()  # of the last table, for as long as records have only been added

    def change(self, *, only_adds: bool = False) -> dict[str, Any]:
        vars(self).pop("table", None)
        if not only_adds:
            self._first_rows = ()
        return self.by_id

    @cached_property
    def table(self) -> tuple[list[str], Any, Any]:
        added = np.array(list(self.by_id.values())[len(self._first_rows) :], dtype=np.float32)
        parts = [part for part in (self._first_rows, added) if len(part)]
        matrix = self._first_rows = np.concatenate(parts) if parts else added
        return list(self.by_id), matrix, np.einsum("ij,ij->i", matrix, matrix)

    def can_answer(self, vectors: Any, count: int, ids: Any) -> bool:
        """Tell whether Chroma is sure to accept this query, but for its `where` and `where_document`."""
        stored = next(iter(self.by_id.values()), None)
        return (
            stored is not None
            and count < 2**32
            and all(v.shape == stored.shape and v.dtype == np.float32 and np.isfinite(v).all() for v in vectors)
            and (ids is None or (type(ids) is list and all(type(key) is str and key in self.by_id for key in ids)))
        )

    def nearest(self, vector: Any, count: int, allowed: set[str] | None) -> list[tuple[str, float]]:
        """Return the nearest ids with their distances. In a tie, the record that was added first comes first."""
        if not self.by_id:
            return []
        ids, matrix, squares = self.table
        products, square = np.einsum("ij,j->i", matrix, vector), float(vector @ vector)
        if self.space == "l2":
            distances = np.maximum(squares + square - 2 * products, 0)
        else:
            distances = 1 - products / (np.sqrt(squares * square) + 1e-30 if self.space == "cosine" else 1)
        order = np.argsort(distances, kind="stable")
        chosen = order[:count] if allowed is None else [index for index in order if ids[index] in allowed][:count]
        return [(ids[index], float(distances[index])) for index in chosen]


class ExactSearch:
    def __init__(self, server: Any) -> None:
        self._server = server
        self._plain_query = server._query
        self._collections: dict[UUID, _Vectors] = {}

    def install(self) -> None:
        server = self._server
        server.create_collection = self._creating(server.create_collection)
        server._add = self._writing(server._add, lambda key, known: key not in known)
        server._update = self._writing(server._update, lambda key, known: key in known)
        server._upsert = self._writing(server._upsert, lambda key, known: True)
        server._delete = self._deleting(server._delete)
        server._get = _in_order(server._get)
        server._query = self._query
        for name in ("delete_collection", "delete_database", "reset"):
            setattr(server, name, self._dropping(getattr(server, name)))

    def saved(self) -> dict[UUID, tuple[str, list[str], Any]]:
        tables = {
            key: (each.space, list(each.by_id), each.table[1] if each.by_id else np.empty(0))
            for key, each in self._collections.items()
        }
        if not all(np.isfinite(matrix).all() for _, _, matrix in tables.values()):
            raise Unsavable("a vector is not finite")
        return tables

    def restore(self, saved: dict[UUID, tuple[str, list[str], Any]]) -> dict[str, dict[str, Any]]:
        """Load what `saved` returned, and return each collection's vectors."""
        self._collections = {key: _Vectors(space) for key, (space, _, _) in saved.items()}
        for key, (_, ids, matrix) in saved.items():
            self._collections[key].change().update(zip(ids, matrix, strict=True))
        return {str(key): each.by_id for key, each in self._collections.items()}

    def _creating(self, create: Callable[..., Any]) -> Callable[..., Any]:
        def create_collection(*arguments: Any, **options: Any) -> Any:
            collection = create(*arguments, **options)
            space = (collection.configuration_json.get("hnsw") or {}).get("space", "l2")
            self._collections.setdefault(collection.id, _Vectors(space))
            return collection

        return create_collection

    def _dropping(self, drop: Callable[..., Any]) -> Callable[..., Any]:
        def drop_collections(*arguments: Any, **options: Any) -> Any:
            result = drop(*arguments, **options)
            for collection_id in list(self._collections):
                try:
                    self._server._count(collection_id)
                except NotFoundError:
                    del self._collections[collection_id]
            return result

        return drop_collections

    def _writing(self, write: Callable[..., Any], applies: Callable[[str, dict[str, Any]], bool]) -> Callable[..., Any]:
        def write_records(*, collection_id: UUID, ids: list[str], embeddings: Any, **options: Any) -> Any:
            result = write(collection_id=collection_id, ids=ids, embeddings=embeddings, **options)
            if embeddings is not None:
                vectors = self._collections[collection_id]
                known = vectors.change(only_adds=vectors.by_id.keys().isdisjoint(ids))
                known.update({key: np.array(v) for key, v in zip(ids, embeddings, strict=True) if applies(key, known)})
            return result

        return write_records

    def _deleting(self, delete: Callable[..., Any]) -> Callable[..., Any]:
        def delete_records(*, collection_id: UUID, **options: Any) -> Any:
            filters = {name: options.get(name) for name in _FILTERS}
            try:
                doomed = self._matching(collection_id, filters)
            except Exception:
                delete(collection_id=collection_id, **options)  # it words its refusal differently
                raise
            result = delete(collection_id=collection_id, **options)
            known = self._collections[collection_id].change()
            for key in doomed - self._matching(collection_id, filters):
                known.pop(key, None)
            return result

        return delete_records

    def _matching(self, collection_id: UUID, filters: dict[str, Any]) -> set[str]:
        return set(self._server._get(collection_id=collection_id, include=[], **filters)["ids"])

    def _query(
        self, *, collection_id: UUID, query_embeddings: Any, n_results: int, include: Any, **options: Any
    ) -> Any:
        filters = {name: options[name] for name in _FILTERS if options.get(name) is not None}
        vectors = self._collections.get(collection_id)
        if not (vectors and vectors.can_answer(query_embeddings, n_results, filters.get("ids"))):
            self._plain_query(collection_id, query_embeddings, n_results=n_results, include=include, **options)
        vectors = self._collections[collection_id]  # Chroma has refused what it would
        allowed = self._matching(collection_id, filters) if filters else None
        rows = [vectors.nearest(np.asarray(vector, np.float32), n_results, allowed) for vector in query_embeddings]
        wanted = {"metadatas" if name == "data" else name for name in include}  # as Chroma reads it
        columns = [column for column in _COLUMNS if column in wanted]
        records = self._records(collection_id, sorted({key for row in rows for key, _ in row}), columns)
        return {
            **dict.fromkeys([*_COLUMNS, "data"]),
            **{column: [[records[key][column] for key, _ in row] for row in rows] for column in columns},
            "ids": [[key for key, _ in row] for row in rows],
            "distances": [[distance for _, distance in row] for row in rows] if "distances" in include else None,
            "included": include,
        }

    def _records(self, collection_id: UUID, ids: list[str], columns: list[str]) -> dict[str, dict[str, Any]]:
        records: dict[str, dict[str, Any]] = {}
        for start in range(0, len(ids) if columns else 0, _PAGE):
            found = self._server._get(collection_id=collection_id, ids=ids[start : start + _PAGE], include=columns)
            records |= {key: {name: found[name][row] for name in columns} for row, key in enumerate(found["ids"])}
        return records


def _in_order(get: Callable[..., Any]) -> Callable[..., Any]:
    """Sort each metadata's keys. Chroma's order is random, so a program that prints one would not repeat."""

    def get_records(*arguments: Any, **options: Any) -> Any:
        found = get(*arguments, **options)
        if found["metadatas"]:
            found["metadatas"] = [each and dict(sorted(each.items())) for each in found["metadatas"]]
        return found

    return get_records
