"""Where a journal is kept: one protocol, on SQLite and on PostgreSQL."""

from pathlib import Path

from .base import Database
from .sqlite import SQLite


def connect(store: str | Path) -> Database:
    if isinstance(store, str) and store.startswith(("postgresql://", "postgres://")):
        from .postgres import PostgreSQL

        return PostgreSQL(store)
    return SQLite(store)
