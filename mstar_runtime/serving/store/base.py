"""What a journal asks of its database, and the tables that it keeps there."""

import re
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ..failures import JournalError

FORMAT = 2
POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)  # SQLAlchemy names a driver too
# The condition that a recall has feedback. A query that has these very words can use the index of them.
# The column comes first, since SQLite turns a query's comparison that way before it looks for a match.
HAS_FEEDBACK = """body = replace(body, '"feedback": null', '')"""

# Events are in the order of (place, rank or seq). `place` is an episode's time, or else the latest time before it.
# A reply or a vector may hold something of each event from `since` to `after`. One that `expires` was made for a read.
_TABLES = """
CREATE TABLE IF NOT EXISTS events (
    seq {serial}, scope {name} NOT NULL, kind TEXT NOT NULL, episode {name},
    place {name} NOT NULL DEFAULT '', rank BIGINT, time {name}, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_of_scope ON events (scope, seq);
CREATE UNIQUE INDEX IF NOT EXISTS one_episode_an_id ON events (scope, episode);
CREATE INDEX IF NOT EXISTS events_by_id ON events (episode);
CREATE INDEX IF NOT EXISTS events_by_kind ON events (scope, kind, seq);
CREATE INDEX IF NOT EXISTS events_by_place ON events (scope, place);
CREATE INDEX IF NOT EXISTS events_by_time ON events (scope, time);
CREATE TABLE IF NOT EXISTS replies (
    scope {name}, key {name}, stage TEXT, since BIGINT, after BIGINT, expires BIGINT, body TEXT,
    PRIMARY KEY (scope, key)
);
CREATE INDEX IF NOT EXISTS replies_by_origin ON replies (scope, after, since);
CREATE INDEX IF NOT EXISTS replies_of_reads ON replies (scope, expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS vectors (
    scope {name}, key {name}, since BIGINT, after BIGINT, expires BIGINT, padding TEXT, vector {blob},
    PRIMARY KEY (scope, key)
);
CREATE INDEX IF NOT EXISTS vectors_by_origin ON vectors (scope, after, since);
CREATE INDEX IF NOT EXISTS vectors_of_reads ON vectors (scope, expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS checkpoints (
    scope {name}, program TEXT, seq BIGINT, progress TEXT, state {blob}, PRIMARY KEY (scope, program)
);
CREATE TABLE IF NOT EXISTS recalls (
    id {name} PRIMARY KEY, scope {name} NOT NULL, time {name} NOT NULL, expires BIGINT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS recalls_of_scope ON recalls (scope, time);
CREATE INDEX IF NOT EXISTS recalls_by_expiry ON recalls (expires);
CREATE INDEX IF NOT EXISTS recalls_by_time ON recalls (time);
CREATE INDEX IF NOT EXISTS recalls_with_feedback ON recalls (time) WHERE {has_feedback};
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT)
"""


class Run(Protocol):
    def __call__(self, sql: str, *values: object) -> list[Any]:
        """Run one statement, with `?` for each value. Return its rows, or raise JournalError."""


class Database(Protocol):
    """Safe to share between threads, and to go on using on both sides of a `fork()`."""

    padding: str  # white space to store ahead of users' words, so that `scrub` can keep its promise

    def run(self, sql: str, *values: object) -> list[Any]:
        """Run a statement that does no harm if it is made twice."""

    def transaction(self, *scopes: str, durable: bool = True) -> AbstractContextManager[Run]:
        """Begin a transaction. Those on one scope take turns, so its events are committed in their numbers' order.

        One that is not `durable` may be lost to a power cut.
        """

    def scrub(self, seconds: float) -> bool:
        """Put deleted rows as far out of the files as this database can. Return False if that took too long."""

    def close(self) -> None: ...


def tables(**types: str) -> list[str]:
    return _TABLES.format(has_feedback=HAS_FEEDBACK, **types).split(";")


def check_format(version: int) -> None:
    if version > FORMAT:
        raise JournalError(
            f"The store has format {version}, and this package reads up to {FORMAT}. "
            "Export it again from a newer Mstar."
        )
