"""Reads a served memory's store as it stands, in one snapshot. It writes nothing there, and holds up no writer."""

import json
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time as now
from typing import Any

from formats.ids import fingerprint
from formats.records import DataError
from formats.source import File, check_size
from mstar_runtime.serving.store.base import FORMAT as NEWEST
from mstar_runtime.serving.store.base import POSTGRES
from mstar_runtime.serving.store.sqlite import APPLICATION_ID

FORMAT = "served-memory"
_SQLITE = b"SQLite format 3\0"
Rows = Callable[[str], list[Any]]


@dataclass(frozen=True)
class Event:
    seq: int
    scope: str
    kind: str
    episode: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Recall:
    id: str
    scope: str
    time: str  # in UTC
    body: dict[str, Any]


@dataclass(frozen=True)
class Store:
    name: str  # of its file or its database, and never its address
    identity: str  # one that only older packages have opened has none
    place: str  # a hash of where it was read, and empty for an upload
    format: int
    last: int  # the highest number that an event has had
    events: tuple[Event, ...]  # in the order in which the program sees them
    recalls: tuple[Recall, ...]  # those with feedback


def is_address(text: str) -> bool:
    return bool(POSTGRES.match(text))


def at(places: Sequence[str]) -> Store | None:
    """None where they are files of another kind."""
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


def among(files: Sequence[File]) -> Store | None:
    """A store that is in use keeps its newest writes in a log beside it, which may come with it."""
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
    """With no log, no one has it open. An ordinary reader would leave a log behind, which its owner may not write."""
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
        return _read(lambda sql: db.execute(sql).fetchall(), name, place, version, last)


def _postgres(address: str) -> Store:
    """No message quotes the address, or what the driver made of it: a mistyped password may be in any part."""
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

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

        def rows(sql: str) -> list[Any]:
            return db.execute(sql.encode()).fetchall()

        if not rows("SELECT 1 FROM pg_tables WHERE schemaname = 'mstar_memory' AND tablename = 'facts'"):
            raise DataError("That PostgreSQL database holds no served memory. Check the database's name.")
        db.execute("SET LOCAL search_path = mstar_memory, pg_temp")
        [(version,)] = rows("SELECT value FROM facts WHERE name = 'format'")
        _check_format("The store", int(version))
        [(last,)] = rows("SELECT coalesce(max(seq), 0) FROM events")
        place = fingerprint(db.info.host, str(db.info.port), db.info.dbname)
        return _read(rows, db.info.dbname, place, int(version), last)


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


def _read(rows: Rows, name: str, place: str, version: int, last: int) -> Store:
    [(size,)] = rows("SELECT coalesce(sum(length(ltrim(body))), 0) FROM events WHERE kind = 'write'")
    check_size(name, size)
    order = "seq" if version == 1 else "place, coalesce(rank, seq)"
    body = "CASE WHEN kind IN ('write', 'forget') THEN ltrim(body) ELSE '{}' END"
    events = rows(f"SELECT seq, scope, kind, coalesce(episode, ''), {body} FROM events ORDER BY scope, {order}")
    kept = f"SELECT id, scope, time, ltrim(body) FROM recalls WHERE expires > {int(now())} ORDER BY time, id"
    asked = rows(kept) if version > 1 else []
    recalls = (Recall(key, scope, time, json.loads(text)) for key, scope, time, text in asked)
    identity = next((value for (value,) in rows("SELECT value FROM facts WHERE name = 'identity'")), "")
    return Store(
        name,
        identity,
        place,
        version,
        last,
        tuple(Event(seq, scope, kind, episode, json.loads(text)) for seq, scope, kind, episode, text in events),
        tuple(recall for recall in recalls if recall.body["feedback"]),
    )
