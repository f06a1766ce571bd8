"""A journal in a PostgreSQL schema of its own, for several hosts.

The database may be shared with an application, behind a pooler that hands each transaction to any session. So no
setting, lock or prepared statement outlives its transaction.
"""

import os
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..failures import JournalError
from .base import FORMAT, Run, check_format, tables

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise JournalError('A store on PostgreSQL needs psycopg: pip install "psycopg[binary]"') from None

SCHEMA = "mstar_memory"
CONNECTIONS = 8  # for each process
# Without these, a connection to a host that has vanished keeps its seat for a quarter of an hour or more.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_LOCKS = 0x4D535452  # the first half of each advisory lock's key
_TABLES = tables(serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", name='TEXT COLLATE "C"', blob="BYTEA")

Connection = psycopg.Connection[Any]


class _Pool:
    def __init__(self) -> None:
        self.idle: list[Connection] = []
        self.seats = threading.Semaphore(CONNECTIONS)


class PostgreSQL:
    padding = ""

    def __init__(self, url: str) -> None:
        try:
            self._settings: dict[str, Any] = _PATIENCE | conninfo_to_dict(url)
        except psycopg.Error:  # its words would quote the password
            raise JournalError("The store's address must be like postgresql://user:password@host/database.") from None
        self._pools: dict[int, _Pool] = {}  # by process: a child neither uses nor closes its parent's connections
        self._closed = False
        try:
            self._prepare()
        except JournalError:
            self.close()
            raise

    def run(self, sql: str, *values: object) -> list[Any]:
        with self.transaction() as run:
            return run(sql, *values)

    @contextmanager
    def transaction(self, *scopes: str, durable: bool = True) -> Iterator[Run]:
        keys = sorted({zlib.crc32(scope.encode()) >> 1 for scope in scopes})
        opening = [
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            f"SET LOCAL search_path = {SCHEMA}, pg_temp",  # unless it is named, pg_temp comes first
            "SET LOCAL lock_timeout = '60s'",
        ]
        if not durable:
            opening.append("SET LOCAL synchronous_commit = off")
        opening += (f"SELECT pg_advisory_xact_lock({_LOCKS}, {key})" for key in keys)
        with self._started("; ".join(opening)) as connection:
            try:
                yield partial(execute, connection)
                connection.commit()
            finally:
                if not connection.closed:
                    connection.rollback()

    def scrub(self, seconds: float) -> bool:
        """Report success, since when deleted rows leave the disk is up to the server's vacuum and its log."""
        return True

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    @property
    def _pool(self) -> _Pool:
        return self._pools.get(os.getpid()) or self._pools.setdefault(os.getpid(), _Pool())

    @contextmanager
    def _started(self, opening: str) -> Iterator[Connection]:
        """Lend a connection that has run `opening`."""
        if self._closed:
            raise JournalError("This memory is closed.")
        pool = self._pool
        with pool.seats:
            try:
                connection = self._first_to_answer(opening)
                try:
                    yield connection
                finally:
                    if not connection.closed:
                        pool.idle.append(connection)
            except psycopg.Error as error:
                raise _failure(error) from None
            finally:
                if self._closed:
                    self._close_idle()

    def _first_to_answer(self, opening: str) -> Connection:
        """Run `opening` on an idle connection or a new one. An idle one may have been cut, as by a restart."""
        while True:
            idle = self._take_idle()
            connection = idle or psycopg.connect(**self._settings, autocommit=True, prepare_threshold=None)
            try:
                execute(connection, opening)
                return connection
            except BaseException:
                cut = idle and connection.closed
                connection.close()
                if not cut:
                    raise

    def _take_idle(self) -> Connection | None:
        try:
            return self._pool.idle.pop()
        except IndexError:
            return None

    def _close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def _prepare(self) -> None:
        with self.transaction("") as run:
            if run("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'facts'", SCHEMA):
                check_format(int(run("SELECT value FROM facts WHERE name = 'format'")[0][0]))
                return
            if not run("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA):
                run(f"CREATE SCHEMA {SCHEMA}")
            for statement in _TABLES:
                run(statement)
            run("INSERT INTO facts VALUES ('format', ?)", str(FORMAT))


def execute(connection: Connection, sql: str, *values: object) -> list[Any]:
    cursor = connection.execute(sql.replace("?", "%s"), values or None, binary=bool(values))
    return cursor.fetchall() if cursor.description else []


def _failure(error: psycopg.Error) -> JournalError:
    """Return our error with only the first line of the driver's, since the rest may quote a row.

    Clients and viewers read it, so it names no part of the address.
    """
    line = str(error).partition("\n")[0].rstrip(".")
    if isinstance(error, psycopg.OperationalError):
        line = re.sub(r""" ?connection to server .*? failed:| ?"[^"]*"| ?'[^']*'""", "", line)
    return JournalError(f"PostgreSQL failed: {line}.")
