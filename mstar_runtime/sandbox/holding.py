"""Stands before Chroma's core, which is slow to start and to fill, and gives it records only once it is needed.

A collection is held here for as long as it is only added to, counted, and read or deleted by id. Any other use hands
it over, and from then on its adds go in batches: a thousand single adds take thirty times as long as one batch.
Checkpoints are saved from here too, and restored without starting the core.
"""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..text import clean
from .databases import Unsavable

BATCH = 2_000
_COLUMNS = ["metadatas", "documents", "uris"]
_OF_A_COLLECTION = ("name", "configuration", "schema", "metadata", "dimension", "tenant", "database")
_SAVABLE = ("add", "get", "count", "delete", "update", "upsert", "query", "count_collections", "get_max_batch_size")


class _Record(NamedTuple):
    metadatas: Any
    documents: str | None
    uris: str | None
    vector: Any
    number: int

    def shown(self, column: str) -> Any:
        if column == "metadatas" and self.metadatas is None and self.uris is not None:
            return {}  # as Chroma does, which keeps a uri in the metadata and takes it out again
        return copied(getattr(self, column))


@dataclass
class _Shelf:
    making: tuple[Any, ...]  # the collection's name, configuration, schema and metadata
    place: tuple[str, ...]  # its tenant and database
    core_id: str = ""  # a restored collection keeps the id that the program knows, and the core gives it another
    width: int | None = None
    held: bool = True  # the core has none of its records
    records: dict[str, _Record] = field(default_factory=dict)  # those that the core lacks


class Holding:
    def __init__(self, start: Callable[[], Any]) -> None:
        self._start = start
        self._shelves: dict[str, _Shelf] = {}
        self._numbers = itertools.count()
        self._savable = True

    @cached_property
    def core(self) -> Any:
        return self._start()

    def create_collection(self, *arguments: Any) -> Any:
        *making, _, tenant, database = arguments
        collection = self._as_known(self._catalogue().create_collection(*arguments))
        key = str(collection.id)
        self._shelves.setdefault(key, _Shelf(tuple(map(copied, making)), (tenant, database), key))
        return collection

    def get_collection(self, *arguments: Any) -> Any:
        return self._as_known(self._catalogue().get_collection(*arguments))

    def get_collection_by_id(self, *arguments: Any) -> Any:
        return self._as_known(self._forward("get_collection_by_id", *arguments))

    def list_collections(self, *arguments: Any) -> list[Any]:
        return [self._as_known(each) for each in self._catalogue().list_collections(*arguments)]

    def delete_collection(self, name: str, *place: str) -> None:
        key = next((str(each.id) for each in self.list_collections(None, None, *place) if each.name == name), "")
        self.core.delete_collection(name, *place)
        self._shelves.pop(key, None)

    def reset(self) -> Any:
        self._shelves.clear()
        return self.core.reset() if "core" in vars(self) else True

    def add(self, ids: list[str], collection: str, vectors: list[Any], *rest: Any) -> Any:
        shelf, columns = self._shelves.get(collection), rest[:-2]
        width = shelf and (shelf.width or (vectors[0].size if shelf.held and len(vectors) else None))
        if not (shelf and width and ordinary(ids, vectors, width, *columns)):  # a refusal must come now
            result = self._forward("add", ids, collection, vectors, *rest)
            if shelf:
                shelf.width = len(vectors[0])
            return result
        shelf.width = width
        for index, key in enumerate(ids):  # an id that exists is passed over, as Chroma does
            metadata, document, uri = (copied(column and column[index]) for column in columns)
            shelf.records.setdefault(key, _Record(metadata, document, uri, vectors[index].copy(), next(self._numbers)))
        if not shelf.held and len(shelf.records) >= BATCH:
            self._hand_over(shelf)
        return True

    def count(self, collection: str, *place: str) -> Any:
        held = self._held(collection)
        return self._forward("count", collection, *place) if held is None else len(held)

    def get(self, collection: str, ids: Any, *rest: Any) -> Any:
        where, limit, offset, where_document, include = rest[:5]
        held, unfiltered = self._held(collection), (where, limit, offset, where_document) == (None, None, 0, None)
        if held is not None and unfiltered and set(include) <= set(_COLUMNS) and (ids is None or _plain_ids(ids)):
            found = list(held) if ids is None else sorted(held.keys() & ids, key=lambda key: held[key].number)
            columns = {name: [held[key].shown(name) for key in found] for name in include}
            if all(map(_comes_back_as_given, columns.get("metadatas", ()))):
                return SimpleNamespace(ids=found, embeddings=None, **dict.fromkeys(_COLUMNS) | columns)
        return self._forward("get", collection, ids, *rest)

    def delete(self, collection: str, ids: Any, *rest: Any) -> Any:
        held = self._held(collection)
        if held and all(each is None for each in rest[:-2]) and _plain_ids(ids) and held.keys() >= set(ids):
            return len([held.pop(key) for key in ids])
        return self._forward("delete", collection, ids, *rest)

    def __getattr__(self, name: str) -> Any:
        return partial(self._forward, name)

    def saved(self) -> dict[str, Any]:
        """Return the collections and their records, without the vectors, which the search keeps as they were given."""
        if not self._savable:
            raise Unsavable("Chroma's collections or databases were changed")
        return {key: self._saved(shelf) for key, shelf in self._shelves.items()}

    def restore(self, saved: dict[str, Any], vectors: Mapping[str, Mapping[str, Any]]) -> None:
        self.reset()
        for collection, (shelf, rows) in saved.items():
            for key, metadata, document, uri in rows:
                shelf.records[key] = _Record(metadata, document, uri, vectors[collection][key], next(self._numbers))
            self._shelves[collection] = shelf

    def _saved(self, shelf: _Shelf) -> tuple[_Shelf, list[tuple[Any, ...]]]:
        empty = _Shelf(shelf.making, shelf.place, width=shelf.width)
        if shelf.held:
            return empty, [(key, *record[:3]) for key, record in shelf.records.items()]
        self._hand_over(shelf)
        rows: list[tuple[Any, ...]] = []
        while (page := self.core.get(shelf.core_id, None, None, BATCH, len(rows), None, _COLUMNS, *shelf.place)).ids:
            if not ordinary(page.ids, [], None, page.metadatas, page.documents, page.uris):
                raise Unsavable("Chroma might not take a record again")
            rows += zip(page.ids, [each or None for each in page.metadatas], page.documents, page.uris, strict=True)
        return replace(empty, width=self.core.get_collection(shelf.making[0], *shelf.place).dimension), rows

    def _held(self, collection: str) -> dict[str, _Record] | None:
        shelf = self._shelves.get(collection)
        return shelf.records if shelf and shelf.held else None

    def _catalogue(self) -> Any:
        """Return the core, after telling it of every collection."""
        for shelf in self._shelves.values():
            shelf.core_id = shelf.core_id or str(self.core.create_collection(*shelf.making, False, *shelf.place).id)
        return self.core

    def _as_known(self, collection: Any) -> Any:
        key = next((key for key, shelf in self._shelves.items() if shelf.core_id == str(collection.id)), collection.id)
        return SimpleNamespace(id=key, **{name: getattr(collection, name) for name in _OF_A_COLLECTION})

    def _forward(self, method: str, *arguments: Any) -> Any:
        core, given = self._catalogue(), list(arguments)
        self._savable &= method in _SAVABLE
        for index, argument in enumerate(arguments):
            if type(argument) is str and (shelf := self._shelves.get(argument)):
                self._hand_over(shelf)
                given[index] = shelf.core_id
        result = getattr(core, method)(*given)
        if method == "delete_database":
            self._shelves = {key: each for key, each in self._shelves.items() if each.place[::-1] != arguments}
        return result

    def _hand_over(self, shelf: _Shelf) -> None:
        rows, shelf.records = list(shelf.records.items()), {}
        if shelf.held and shelf.width and not rows:  # an emptied collection still refuses other widths
            self.core.add(["-"], shelf.core_id, [np.ones(shelf.width, np.float32)], None, None, None, *shelf.place)
            self.core.delete(shelf.core_id, ["-"], None, None, None, *shelf.place)
        shelf.held = False
        for start in range(0, len(rows), BATCH):
            ids, records = zip(*rows[start : start + BATCH], strict=True)
            *columns, vectors, _ = (list(column) for column in zip(*records, strict=True))
            self.core.add(list(ids), shelf.core_id, vectors, *columns, *shelf.place)


def _plain_ids(ids: Any) -> bool:
    return type(ids) is list and 0 < len(ids) <= BATCH and all(map(is_text, ids)) and len(set(ids)) == len(ids)


def _comes_back_as_given(metadata: Any) -> bool:
    return all(type(value) in (str, int, bool) for value in (metadata or {}).values())


def ordinary(ids: list[str], vectors: list[Any], width: int | None, metadatas: Any, documents: Any, uris: Any) -> bool:
    """Tell whether Chroma is sure to accept these records. Its core refuses more than its Python side does."""
    return (
        len(ids) <= BATCH
        and all(key and is_text(key) for key in ids)
        and all(v.shape == (width,) and v.dtype == np.float32 and np.isfinite(v).all() for v in vectors)
        and all(text is None or is_text(text) for column in (documents, uris) for text in column or ())
        and all(_key(key) and _value(value) for each in metadatas or () for key, value in (each or {}).items())
    )


def is_text(value: Any) -> bool:
    return type(value) is str and clean(value) == value


def _key(key: Any) -> bool:
    return is_text(key) and key != "" and not key.startswith(("#", "$", "chroma:"))


def _value(value: Any) -> bool:
    if type(value) is list:
        return all(map(_value, value))
    if type(value) is int:
        return abs(value) < 2**63
    return math.isfinite(value) if isinstance(value, float) else type(value) is bool or is_text(value)


def copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: copied(each) for key, each in value.items()}
    return list(value) if isinstance(value, list) else value
