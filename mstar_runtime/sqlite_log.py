"""Empties a SQLite file's write-ahead log, so that deleted text leaves it.

Before SQLite 3.51.3, a checkpoint that copies pages while another connection's commit restarts the log can lose that
commit. `wal_checkpoint(TRUNCATE)` is open to this, since it goes on without the write lock if it cannot get it in time.
"""

import sqlite3
import time
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

_TRY_SECONDS = 0.1  # short, since writers wait meanwhile


def empty_log(path: str | Path, seconds: float, turn: AbstractContextManager[object] | None = None) -> bool:
    """Return whether the log was emptied within `seconds`, which other connections can prevent.

    `turn` is a lock to hold during each try.
    """
    deadline = time.monotonic() + seconds
    while True:
        with turn or nullcontext():
            emptied = _try_to_empty(path)
        if emptied or time.monotonic() >= deadline:
            return emptied
        time.sleep(0.05)


def _try_to_empty(path: str | Path) -> bool:
    try:
        with closing(_connect(path)) as guard, closing(_connect(path)) as db:
            guard.execute("BEGIN IMMEDIATE")  # no one commits while the pages are copied
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            # TRUNCATE needs the write lock itself. An open read bars either the copying or the restart, so no race.
            guard.execute("ROLLBACK")
            guard.execute("BEGIN")
            guard.execute("SELECT count(*) FROM sqlite_master").fetchall()
            [(busy, _, _)] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not busy
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
        return False


def _connect(path: str | Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=rw", _TRY_SECONDS, isolation_level=None, uri=True)
