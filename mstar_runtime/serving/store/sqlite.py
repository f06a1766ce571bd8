"""A journal in one file, for any number of processes on one machine."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...sqlite_log import empty_log
from ..failures import JournalError
from . import format_1
from .base import FORMAT, Run, check_format, tables

APPLICATION_ID = 0x4D535452
BUSY_SECONDS, LONGEST_PAUSE = 60, 0.025
# `secure_delete` zeroes a deleted row, but not the copies that it left behind as its table was rebalanced. What lies
# past a page's worth of a row is never copied, so a page of padding goes first. Small pages make that cheap.
PAGE_BYTES = 1024
_TABLES = tables(serial="INTEGER PRIMARY KEY AUTOINCREMENT", name="TEXT", blob="BLOB")


class SQLite:
    def __init__(self, path: str | Path) -> None:
        self._in_memory = path in (":memory:", "")
        self._path = path if self._in_memory else file_of(path)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        with _registry:
            _open.add(self)
            if not self._in_memory:
                _create_private(Path(self._path))
        try:
            self._prepare()
        except JournalError:
            self.close()
            raise

    def run(self, sql: str, *values: object) -> list[Any]:
        with self._turn(sql, *values) as rows:
            return rows

    @contextmanager
    def transaction(self, *scopes: str, durable: bool = True) -> Iterator[Run]:
        with self._turn("BEGIN IMMEDIATE", first=f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}"):
            try:
                yield self.run
                self.run("COMMIT")
            finally:
                if self._connection and self._connection.in_transaction:
                    self.run("ROLLBACK")

    @contextmanager
    def _turn(self, sql: str, *values: object, first: str = "") -> Iterator[list[Any]]:
        """Hold the connection, once it has run `sql`. While another process writes, leave it to the readers."""
        deadline, pause = time.monotonic() + BUSY_SECONDS, 0.001
        while True:
            with self._lock:
                try:
                    if first:
                        self._connected().execute(first)
                    rows = self._connected().execute(sql, values).fetchall()
                except sqlite3.Error as error:
                    if not _is_busy(error) or time.monotonic() > deadline:
                        raise _failure(error) from error
                else:
                    yield rows
                    return
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def scrub(self, seconds: float) -> bool:
        if self._closed:
            raise JournalError("This memory is closed.")
        try:
            return self._in_memory or empty_log(self._path, seconds, self._lock)
        except sqlite3.Error as error:
            raise _failure(error) from error

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def _connected(self) -> sqlite3.Connection:
        if self._closed:
            raise JournalError("This memory is closed.")
        if self._connection is None:
            connection = sqlite3.connect(self._path, 0, isolation_level=None, check_same_thread=False)
            connection.execute("PRAGMA secure_delete = ON")
            connection.create_function(format_1.GUARD, 0, lambda: None)
            self._connection = connection
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _prepare(self) -> None:
        version = self._version()
        self.run(f"PRAGMA page_size = {PAGE_BYTES}")  # only a new file heeds it
        self.run("PRAGMA journal_mode = WAL")
        self.padding = " " * self.run("PRAGMA page_size")[0][0]
        self.run(f"PRAGMA wal_autocheckpoint = {4 * 1024**2 // len(self.padding)}")
        if version == FORMAT:
            return
        with self.transaction() as run:
            if (version := self._version()) == 1:
                format_1.migrate(run, _TABLES, self.padding)
            for statement in (*_TABLES, f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}"):
                run(statement)
        if version == 1:
            self.run("VACUUM")
            self.scrub(0)

    def _version(self) -> int:
        [(owner, version, used)] = self.run(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if owner != APPLICATION_ID and used:
            raise JournalError("The store is another program's database. Choose a new file.")
        check_format(version)
        return int(version)


def _failure(error: sqlite3.Error) -> JournalError:
    """Word an error. No message names the path, since clients and a deployment's viewers read them."""
    return JournalError(f"The store cannot be used as a memory: {error}.")


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL"))


def _create_private(path: Path) -> None:
    """Create a missing store that only its owner can read. SQLite gives its log the same mode."""
    with suppress(OSError):  # it exists, or SQLite will say why it cannot
        path.touch(0o600, exist_ok=False)


def file_of(path: str | Path) -> Path:
    file = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - Path's raises for a name like ~memory.db
    if file.is_dir():
        raise JournalError("The store's path is a folder. Name a file in it, such as memory.db.")
    if not file.parent.is_dir():
        raise JournalError("There is no folder for the store. Make it, or choose another place.")
    return file


@contextmanager
def unconverted(path: Path) -> Iterator[Path]:
    """Yield the store's path, or a copy's where opening would convert it under an older package that still uses it."""
    with TemporaryDirectory() as folder:
        try:
            with closing(sqlite3.connect(path, BUSY_SECONDS)) as original:
                if original.execute("PRAGMA user_version").fetchall() == [(1,)]:
                    with closing(sqlite3.connect(copied := Path(folder) / path.name)) as copy:
                        original.backup(copy)
                    path = copied
        except sqlite3.Error as error:
            raise _failure(error) from error
        yield path


_open: weakref.WeakSet[SQLite] = weakref.WeakSet()
_registry = threading.Lock()
_held: list[SQLite] = []


def _before_fork() -> None:
    """Close the connections. A child that inherits one believes it holds its parent's locks, even on a new one."""
    _registry.acquire()
    _held.extend(_open)
    for database in _held:
        database._lock.acquire()
        if not database._in_memory:
            database._disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
