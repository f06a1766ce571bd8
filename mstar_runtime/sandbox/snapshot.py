"""Copies what a memory holds as rows of text: its SQLite tables, Chroma collections and plain attributes."""

import dataclasses
import json
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from .toolkit import Toolkit

MAX_ROWS = 200_000
MAX_CHARS = 32_000_000
_FTS_PARTS = ("_data", "_idx", "_content", "_docsize", "_config")

Table = tuple[str, str, Sequence[str], Iterable[Sequence[Any]], int]  # kind, name, columns, rows, total


def take(base: Any, toolkit: Toolkit) -> list[dict[str, Any]]:
    attributes = dict(getattr(base, "__dict__", {}))
    databases = {id(v): v for v in [vars(toolkit).get("db"), *attributes.values()] if isinstance(v, sqlite3.Connection)}
    tables = [table for db in databases.values() for table in _tables(db)]
    tables += _collections(toolkit.chroma) if "chroma" in vars(toolkit) else []
    tables += _attributes(attributes)
    stores, room = [], MAX_CHARS
    for kind, name, columns, rows, total in tables:
        copied = []
        for row in islice(rows, MAX_ROWS):
            cells = [_text(cell) for cell in row]
            if (room := room - sum(map(len, cells))) < 0:
                break
            copied.append(cells)
        stores.append({"kind": kind, "name": name, "columns": list(columns), "rows": copied, "total": total})
    return stores


def _tables(db: sqlite3.Connection) -> Iterator[Table]:
    with suppress(sqlite3.Error):  # the program may have closed it
        listed = list(_rows(db, "SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY name"))
        parts = {name + part for name, sql in listed if "VIRTUAL" in sql.upper() for part in _FTS_PARTS}
        for name, _ in listed:
            if name not in parts and not name.startswith("sqlite_"):
                quoted = '"' + name.replace('"', '""') + '"'
                rows = _rows(db, f"SELECT * FROM {quoted}")
                total = _rows(db, f"SELECT count(*) FROM {quoted}").fetchone()[0]
                yield "table", name, [column[0] for column in rows.description], rows, total


def _rows(db: sqlite3.Connection, sql: str) -> sqlite3.Cursor:
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(sql)


def _collections(client: Any) -> Iterator[Table]:
    for collection in sorted(client.list_collections(), key=lambda collection: collection.name):
        total = collection.count()
        yield "collection", collection.name, ["id", "document", "metadata"], _records(collection, total), total


def _records(collection: Any, total: int) -> Iterator[Sequence[Any]]:
    for offset in range(0, total, 5_000):
        found = collection.get(include=["documents", "metadatas"], limit=5_000, offset=offset)
        yield from zip(found["ids"], found["documents"], found["metadatas"], strict=True)


def _attributes(attributes: Mapping[str, Any], prefix: str = "") -> Iterator[Table]:
    for key, value in attributes.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield "attribute", name, ["key", "value"], value.items(), len(value)
        elif isinstance(value, list | tuple | deque | set | frozenset):
            yield "attribute", name, ["value"], ([each] for each in value), len(value)
        elif value is None or isinstance(value, str | int | float):
            yield "attribute", name, ["value"], [[value]], 1
        elif type(value).__module__ == "program" and prefix.count(".") < 2:
            yield from _attributes(getattr(value, "__dict__", {}), f"{name}.")


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        return repr(value)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) or type(value).__module__ == "program":
        return getattr(value, "__dict__", repr(value))
    return list(value) if isinstance(value, set | frozenset | deque) else str(value)
