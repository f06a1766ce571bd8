"""Opens a program's SQLite connections, and saves them in checkpoints."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import Any

_plain_connect: Any = sqlite3.connect
_ATTRIBUTES = ("isolation_level", "row_factory", "text_factory")
_PRAGMAS = (
    *("foreign_keys", "recursive_triggers", "query_only", "ignore_check_constraints", "automatic_index"),
    *("reverse_unordered_selects", "legacy_alter_table"),
)
_SCRUBBED = "file:/scrubbed?vfs=memdb"


class Unsavable(Exception):
    """A restored copy might not behave as the original."""


def _noted(method: Callable[..., Any], naming: int) -> Any:
    """Wrap a method so that its calls are recorded. A call replaces one with the same first `naming` arguments."""

    @wraps(method)
    def noted(self: "Connection", *arguments: Any, **options: Any) -> Any:
        result = method(self, *arguments, **options)
        key = (method.__name__, *(*arguments, *options.values())[:naming])
        self._settings[key] = (arguments, options)
        return result

    return noted


class Connection(sqlite3.Connection):
    """Notes what it is given beside SQL, since SQLite cannot be asked for it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.opening = (arguments, {name: value for name, value in options.items() if name != "factory"})
        self._settings: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    create_function = _noted(sqlite3.Connection.create_function, 2)
    create_aggregate = _noted(sqlite3.Connection.create_aggregate, 2)
    create_window_function = _noted(sqlite3.Connection.create_window_function, 2)
    create_collation = _noted(sqlite3.Connection.create_collation, 1)
    setlimit = _noted(sqlite3.Connection.setlimit, 1)
    set_authorizer = _noted(sqlite3.Connection.set_authorizer, 0)
    set_progress_handler = _noted(sqlite3.Connection.set_progress_handler, 0)
    set_trace_callback = _noted(sqlite3.Connection.set_trace_callback, 0)


def connect(*arguments: Any, **options: Any) -> sqlite3.Connection:
    """Open a connection that any thread may use, as each call has its own, and that sorts with no temporary file."""
    db: sqlite3.Connection = _plain_connect(
        *arguments, **{"factory": Connection, **options, "check_same_thread": False}
    )
    db.execute("PRAGMA temp_store = MEMORY")
    return db


def reduced(db: Connection, *, may_roll_back: Callable[[], bool], scrub: bool) -> tuple[Any, ...]:
    """Reduce a connection for pickle. An open transaction is committed and begun again; only a rollback could tell."""
    begun = db.in_transaction
    others = [name for _, name, _ in _rows(db, "PRAGMA database_list") if name not in (b"main", b"temp")]
    if db.opening[0][:1] != (":memory:",) or others or _rows(db, "SELECT 1 FROM sqlite_temp_master"):
        raise Unsavable("a database has temporary, attached or shared tables")
    if begun and may_roll_back():
        raise Unsavable("a transaction is open")
    script = [f"PRAGMA {name} = {_rows(db, f'PRAGMA {name}')[0][0]}" for name in _PRAGMAS]
    script += ["PRAGMA case_sensitive_like = 1"] * _rows(db, "SELECT 'a' NOT LIKE 'A'")[0][0] + ["BEGIN"] * begun
    db.commit()
    try:
        image = b"" if not _rows(db, "PRAGMA page_count")[0][0] else _scrubbed(db) if scrub else db.serialize()
    finally:
        if begun:
            db.execute("BEGIN")
    attributes = {name: getattr(db, name) for name in _ATTRIBUTES} | vars(db)
    return _reopened, (db.opening, image), (attributes, script), None, None, _set_up


def _rows(db: sqlite3.Connection, sql: str) -> list[Any]:
    """Return the rows as tuples, with bytes for text, whatever factories the program has set."""
    cursor, text_factory = db.cursor(), db.text_factory
    cursor.row_factory, db.text_factory = None, bytes
    try:
        return cursor.execute(sql).fetchall()
    finally:
        db.text_factory = text_factory


def _scrubbed(db: sqlite3.Connection) -> bytes:
    """Serialize a copy with no deleted text in its free space or full-text segments. Only VACUUM INTO keeps rowids."""
    with closing(connect(":memory:", uri=True)) as copy, closing(connect(_SCRUBBED, uri=True)) as clean:
        db.backup(copy)
        for name, sql in copy.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall():
            if re.search(r"(?i)\busing\s+fts[345]\b", sql):
                table = '"' + name.replace('"', '""') + '"'
                copy.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        copy.commit()
        copy.execute("VACUUM INTO ?", [_SCRUBBED])
        return clean.serialize()


def _reopened(opening: tuple[Any, Any], image: bytes) -> sqlite3.Connection:
    db = connect(*opening[0], **opening[1])
    if image:
        db.deserialize(image)
    return db


def _set_up(db: Connection, state: tuple[dict[str, Any], list[str]]) -> None:
    attributes, script = state
    for name, value in attributes.items():
        setattr(db, name, value)
    for statement in script:
        db.execute(statement)
    for (method, *_), (arguments, options) in list(db._settings.items()):
        getattr(db, method)(*arguments, **options)
