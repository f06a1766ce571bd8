"""Reads a served memory's store as it stands, in one snapshot. It writes nothing there, and holds up no writer."""

import json
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from formats.ids import fingerprint
from formats.records import DataError
from formats.source import File, check_size
from mstar_runtime.serving.journal import JournalReader
from mstar_runtime.serving.store.base import FORMAT as NEWEST
from mstar_runtime.serving.store.base import HAS_FEEDBACK, POSTGRES
from mstar_runtime.serving.store.events import Event, StoredRecall
from mstar_runtime.serving.store.sqlite import APPLICATION_ID

FORMAT = "served-memory"
_SQLITE = b"SQLite format 3\0"


@dataclass(frozen=True)
class Store:
    name: str  # of its file or its database, and never its address
    identity: str  # one that only older packages have opened has none
    place: str  # a hash of where it was read, and empty for an upload
    format: int
    last: int  # the highest number that an event has had
    events: tuple[Event, ...]  # in the order in which the program sees them
    recalls: tuple[StoredRecall, ...]  # those with feedback


def is_address(text: str) -> bool:
    return bool(POSTGRES.match(text))


def at(places: Sequence[str]) -> Store | None:
    """Read the store at a path or an address. Return None for files of another kind."""
    if any(re.match(r"[\w+]{2,}:/.*@|.*\bpassword=", each) and not is_address(each) for each in places):
        raise DataError("An address must be like postgresql://user:password@host/database.")
    found = [each for each in places if is_address(each) or _is_database(Path(each))]
    if not found:
        return None
    if set(places) - {found[0], f"{found[0]}-wal", f"{found[0]}-shm"}:
        raise DataError("A served memory's store is loaded by itself. Append the rest afterwards.")
    if is_address(found[0]):
        return _postgres(found[0])
    path = Path(found[0]).resolve()
    return _sqlite(path, path.name, fingerprint(str(path)))


def in_use(place: str | Path) -> Store:
    """Read a store that this process has open. Only SQLite may open its file: any other close would drop its locks."""
    if is_address(str(place)):
        return _postgres(str(place))
    path = Path(place).expanduser().resolve()
    return _read_file(path, path.name, fingerprint(str(path)), "mode=ro")


def among(files: Sequence[File]) -> Store | None:
    """Read the store among uploaded files, if there is one, with the log that holds its newest writes."""
    if (store := next((file for file in files[:100] if file.head(len(_SQLITE)) == _SQLITE), None)) is None:
        return None
    if any(file.name.removeprefix(store.name) not in ("", "-wal", "-shm") for file in files):
        raise DataError(f"{store.name} is a database, which is loaded by itself. Append the other files afterwards.")
    with TemporaryDirectory() as folder:
        for file in (file for file in files if file is store or file.name == f"{store.name}-wal"):
            with file.opened() as stream, Path(folder, "store" if file is store else "store-wal").open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        return _sqlite(Path(folder, "store"), store.path.name, "")


def _is_database(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(len(_SQLITE)) == _SQLITE
    except (OSError, ValueError):
        return False


def _sqlite(path: Path, name: str, place: str) -> Store:
    """Read a file. With no log it is closed, and is read as immutable: a log of ours might lock its owner out."""
    log = Path(f"{path}-wal")
    if not log.exists():
        written = path.stat().st_mtime_ns
        try:
            store = _read_file(path, name, place, "immutable=1")
            if not log.exists() and path.stat().st_mtime_ns == written:
                return store
        except DataError:
            if not log.exists() and path.stat().st_mtime_ns == written:
                raise
    return _read_file(path, name, place, "mode=ro")


def _read_file(path: Path, name: str, place: str, mode: str) -> Store:
    with _readable(name, sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?{mode}", 20, uri=True)) as db:
        db.execute("BEGIN")
        [(owner, version)] = db.execute("SELECT * FROM pragma_application_id, pragma_user_version")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise DataError(
                f"{name} holds nothing yet. A store that is in use keeps its newest writes in {name}-wal, beside it. "
                "Give the two files together."
            )
        if owner != APPLICATION_ID:
            raise DataError(f"{name} is a SQLite database, but not a served memory's store. Export its tables as CSV.")
        _check_format(name, version)
        [(last,)] = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'")
        return _read(JournalReader(lambda sql, *values: db.execute(sql, values).fetchall()), name, place, version, last)


def _postgres(address: str) -> Store:
    """Read a database. No message quotes the address, since a mistyped password may be in any part of it."""
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    from mstar_runtime.serving.store.postgres import SCHEMA, execute

    try:
        settings: dict[str, Any] = {
            "connect_timeout": 10,
            **conninfo_to_dict(POSTGRES.sub("postgresql://", address, 1)),
        }
        db = psycopg.connect(**settings)
    except (psycopg.Error, UnicodeError) as error:
        causes = r"Connection refused|timeout expired|authentication failed|no password supplied|does not exist"
        cause = re.search(causes, str(error))
        raise DataError(
            f"The PostgreSQL store cannot be reached{f' ({cause[0].lower()})' if cause else ''}. Check its address, "
            "as in postgresql://user:password@host/database, where a password's @, / or % must be percent-encoded."
        ) from None
    with _readable("The PostgreSQL store", psycopg.Error), closing(db):
        db.read_only, db.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
        journal = JournalReader(partial(execute, db))
        if not journal.run("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'facts'", SCHEMA):
            raise DataError("That PostgreSQL database holds no served memory. Check the database's name.")
        journal.run(f"SET LOCAL search_path = {SCHEMA}, pg_temp")
        version = int(journal.fact("format"))
        _check_format("The store", version)
        [(last,)] = journal.run("SELECT coalesce(max(seq), 0) FROM events")
        place = fingerprint(db.info.host, str(db.info.port), db.info.dbname)
        return _read(journal, db.info.dbname, place, version, last)


def _check_format(name: str, version: int) -> None:
    if version > NEWEST:
        raise DataError(f"{name} has format {version}, and this Mstar reads up to {NEWEST}. Upgrade Mstar.")


@contextmanager
def _readable(name: str, failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except failure as error:
        raise DataError(f"{name} cannot be read: {str(error).partition(chr(10))[0].rstrip('.')}.") from None
    except (ValueError, TypeError, KeyError):
        raise DataError(f"{name} is damaged: one of its rows cannot be read.") from None


def _read(journal: JournalReader, name: str, place: str, version: int, last: int) -> Store:
    check_size(name, journal.written_chars())
    sql = f"SELECT id, scope, time, ltrim(body), expires FROM recalls WHERE {HAS_FEEDBACK} ORDER BY time, id"
    rows = journal.run(sql) if version > 1 else []
    recalls = tuple(
        StoredRecall(key, scope, when, json.loads(body)) for key, scope, when, body, end in rows if end > time.time()
    )
    return Store(name, journal.fact("identity"), place, version, last, tuple(journal.all_events(version)), recalls)
