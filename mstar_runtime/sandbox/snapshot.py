"""Copies what a memory holds as rows of text: its SQLite tables, index, Chroma collections and plain attributes.

Whatever is cut or cannot be read has a `total` above its count of rows, and costs no other store its copy.
"""

import dataclasses
import json
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import MemberDescriptorType
from typing import Any

from .toolkit import Toolkit

MAX_ROWS = 200_000
MAX_CHARS = 32_000_000
MAX_DEPTH = 3  # of the program's objects within each other
_FTS_PARTS = ("_data", "_idx", "_content", "_docsize", "_config")
_SERIES = (list, tuple, deque, set, frozenset)
_PLAIN = (Mapping, *_SERIES, str, int, float)

Contents = tuple[Sequence[str], Iterable[Sequence[Any]], int]  # columns, rows, total
Source = tuple[str, str, Callable[[], Contents]]  # kind, name, and how to read it


def take(base: Any, toolkit: Toolkit) -> list[dict[str, Any]]:
    values = dict(_attributes(base, "", {id(base)}))
    held = [("db", vars(toolkit).get("db")), *values.items()]
    databases = {id(db): (name, db) for name, db in held if issubclass(type(db), sqlite3.Connection)}
    sources = [source for name, db in databases.values() for source in _listed("table", name, _tables(db))]
    sources += [("index", "index", partial(_index, toolkit.index))] if "index" in vars(toolkit) else []
    sources += _listed("collection", "chroma", _collections(toolkit.chroma)) if "chroma" in vars(toolkit) else []
    sources += [
        source for name, value in values.items() for source in _listed("attribute", name, _attribute(name, value))
    ]
    stores, room = [], MAX_CHARS
    for source in sources:
        stores.append(_copy(*source, room))
        room -= sum(len(cell) for row in stores[-1]["rows"] for cell in row)
    return stores


def _copy(kind: str, name: str, read: Callable[[], Contents], room: int) -> dict[str, Any]:
    columns: Sequence[str] = []
    copied: list[list[str]] = []
    total, whole = 0, False
    with suppress(Exception):  # the program's own classes may raise anything
        columns, rows, total = read()
        for row in rows:
            cells = [_text(cell) for cell in row]
            if (room := room - sum(map(len, cells))) < 0 or len(copied) == MAX_ROWS:
                break
            copied.append(cells)
        else:
            whole = True
    total = len(copied) if whole else max(total, len(copied) + 1)
    return {"kind": kind, "name": name, "columns": list(columns), "rows": copied, "total": total}


def _listed(kind: str, name: str, sources: Iterator[Source]) -> list[Source]:
    try:
        return list(sources)
    except Exception:  # noqa: BLE001
        return [(kind, name, _unreadable)]


def _unreadable() -> Contents:
    raise LookupError


def _tables(db: Any) -> Iterator[Source]:
    listed = list(_rows(db, "SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY name"))
    parts = {name + part for name, sql in listed if "VIRTUAL" in sql.upper() for part in _FTS_PARTS}
    for name, _ in listed:
        if name not in parts and not name.startswith("sqlite_"):
            yield "table", name, partial(_table, db, '"' + name.replace('"', '""') + '"')


def _table(db: sqlite3.Connection, quoted: str) -> Contents:
    rows = _rows(db, f"SELECT * FROM {quoted}")
    return [column[0] for column in rows.description], rows, _rows(db, f"SELECT count(*) FROM {quoted}").fetchone()[0]


def _rows(db: sqlite3.Connection, sql: str) -> sqlite3.Cursor:
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(sql)


def _index(index: Any) -> Contents:
    return ["key", "text"], index.texts.items(), len(index)


def _collections(client: Any) -> Iterator[Source]:
    for collection in sorted(client.list_collections(), key=lambda collection: collection.name):
        yield "collection", collection.name, partial(_collection, collection)


def _collection(collection: Any) -> Contents:
    total = collection.count()
    return ["id", "document", "metadata"], _records(collection, total), total


def _records(collection: Any, total: int) -> Iterator[Sequence[Any]]:
    for offset in range(0, total, 5_000):
        found = collection.get(include=["documents", "metadatas"], limit=5_000, offset=offset)
        yield from zip(found["ids"], found["documents"], found["metadatas"], strict=True)


def _attributes(owner: Any, prefix: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Yield attributes by their dotted names. Open each of the program's own objects once, unless it lies too deep."""
    for key, value in _fields(owner).items():
        if id(value) in seen:
            continue
        if type(value).__module__ == "program" and not isinstance(value, _PLAIN) and prefix.count(".") < MAX_DEPTH - 1:
            seen.add(id(value))
            yield from _attributes(value, f"{prefix}{key}.", seen)
        else:
            yield f"{prefix}{key}", value


def _fields(owner: Any) -> dict[str, Any]:
    kinds = [kind for kind in type(owner).__mro__ if kind.__module__ == "program"]
    slots = [name for kind in kinds for name, each in vars(kind).items() if isinstance(each, MemberDescriptorType)]
    return {name: getattr(owner, name, None) for name in slots} | dict(getattr(owner, "__dict__", {}))


def _attribute(name: str, value: Any) -> Iterator[Source]:
    if isinstance(value, Mapping):
        yield "attribute", name, lambda: (["key", "value"], value.items(), len(value))
    elif isinstance(value, _SERIES):
        yield "attribute", name, lambda: (["value"], ([each] for each in value), len(value))
    elif value is None or isinstance(value, _PLAIN) or type(value).__module__ == "program":
        yield "attribute", name, lambda: (["value"], [[value]], 1)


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
