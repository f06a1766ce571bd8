"""Where a journal is kept: one protocol, on SQLite and on PostgreSQL."""

from pathlib import Path

from ..failures import JournalError
from .base import POSTGRES, Database
from .sqlite import SQLite


def connect(store: str | Path) -> Database:
    scheme, is_address, rest = store.partition("://") if isinstance(store, str) else ("", "", "")
    if not is_address:
        return SQLite(store)
    if not POSTGRES.match(str(store)):
        raise JournalError(f"A store is a file's path, or an address that starts postgresql://, not {scheme}://.")
    from .postgres import PostgreSQL

    return PostgreSQL(f"postgresql://{rest}")
