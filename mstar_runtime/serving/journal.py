"""An exported memory's file: every event, model reply and embedding, from which any scope can be rebuilt."""

import hashlib
import json
import sqlite3
import threading
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..chat import Embedder, Reply, Request, Usage

FORMAT = 1
APPLICATION_ID = 0x4D535452
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT NOT NULL, kind TEXT NOT NULL, episode TEXT, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_of_scope ON events (scope, seq);
CREATE UNIQUE INDEX IF NOT EXISTS one_episode_an_id ON events (scope, episode);
CREATE TABLE IF NOT EXISTS replies (
    scope TEXT, key TEXT, stage TEXT, after INTEGER, body TEXT, PRIMARY KEY (scope, key)
);
CREATE TABLE IF NOT EXISTS vectors (scope TEXT, key TEXT, vector BLOB, PRIMARY KEY (scope, key));
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class JournalError(Exception):
    pass


class Journal:
    def __init__(self, path: str | Path) -> None:
        self._lock = threading.Lock()
        try:
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            self._check(path)
            self._db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; {_SCHEMA}"
            )
        except sqlite3.Error as error:
            raise JournalError(f"{path} cannot be opened as a memory: {error}.") from None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def run(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()

    def run_together(self, statements: Iterable[tuple[str, Sequence[object]]]) -> None:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for sql, values in statements:
                self._db.execute(sql, values)

    def position(self, scope: str) -> tuple[int, int]:
        """The count of a scope's events and the last of them. Any change, by any process, changes it."""
        count, last = self.run("SELECT count(*), coalesce(max(seq), 0) FROM events WHERE scope = ?", scope)[0]
        return count, last

    def append(self, scope: str, kind: str, body: dict[str, Any], episode: str | None = None) -> int:
        sql = "INSERT INTO events (scope, kind, episode, body) VALUES (?, ?, ?, ?) RETURNING seq"
        return int(self.run(sql, scope, kind, episode, json.dumps(body, ensure_ascii=False))[0][0])

    def events(self, scope: str) -> list[tuple[int, str, str, dict[str, Any]]]:
        rows = self.run("SELECT seq, kind, episode, body FROM events WHERE scope = ? ORDER BY seq", scope)
        return [(seq, kind, episode, json.loads(body)) for seq, kind, episode, body in rows]

    def model(self, role: str) -> str:
        return next((name for (name,) in self.run("SELECT value FROM facts WHERE name = ?", role)), "")

    def note_model(self, role: str, name: str, outdated: str) -> None:
        """When a model changes, `outdated` is run.

        What built the memory stays, so that it can still be rebuilt free.
        """
        if self.model(role) != name:
            self.run_together([(outdated, ()), ("REPLACE INTO facts VALUES (?, ?)", (role, name))])

    def scrub(self) -> None:
        """Leave no deleted byte in the file or in its log."""
        self.run("VACUUM")
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def _check(self, path: str | Path) -> None:
        (owner,), (version,) = self.run("PRAGMA application_id")[0], self.run("PRAGMA user_version")[0]
        if owner != APPLICATION_ID and self.run("SELECT 1 FROM sqlite_master"):
            raise JournalError(f"{path} is another program's database. Choose a new file.")
        if version > FORMAT:
            raise JournalError(
                f"{path} has format {version}, and this package reads up to {FORMAT}. "
                "Export it again from a newer Mstar."
            )


class ScopeStore:
    """One scope's call store and embedding cache. It notes what it is asked for, so that the rest can be purged."""

    def __init__(self, journal: Journal, scope: str, embedder: Embedder) -> None:
        self.namespace = "journal"
        self.after = 0  # the last event so far
        self.used: set[str] = set()
        self._journal, self._scope, self._embedder = journal, scope, embedder

    def find(self, key: str, request: Request) -> Reply | None:
        self.used.add(key)
        for (body,) in self._journal.run("SELECT body FROM replies WHERE scope = ? AND key = ?", self._scope, key):
            stored = json.loads(body)
            return Reply(stored["text"], Usage(**stored["usage"]))
        return None

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        return 0

    def settle(
        self,
        ticket: int,
        key: str,
        request: Request,
        reply: Reply | None,
        *,
        keep: bool,
        error: str = "",
        maybe_billed: bool = False,
    ) -> Reply | None:
        if reply and keep:  # unless its scope was forgotten while it was on its way
            body = json.dumps({"text": reply.text, "usage": asdict(reply.usage)}, ensure_ascii=False)
            sql = "INSERT OR IGNORE INTO replies SELECT ?, ?, ?, ?, ? WHERE ?"
            self._journal.run(sql, self._scope, key, request.stage, self.after, body, self.after >= 0)
        return reply

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        keys = {hashlib.sha256(text.encode()).hexdigest()[:32]: text for text in texts}
        self.used.update(keys)
        sql = "SELECT key, vector FROM vectors WHERE scope = ? AND key = ?"
        found = {keys[key]: vector for wanted in keys for key, vector in self._journal.run(sql, self._scope, wanted)}
        if missing := {key: text for key, text in keys.items() if text not in found}:
            fresh = [array("f", vector).tobytes() for vector in self._embedder.embed(list(missing.values()))]
            self._journal.run_together(
                ("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", (self._scope, *row))
                for row in zip(missing, fresh, strict=True)
            )
            found.update(zip(missing.values(), fresh, strict=True))
        return [array("f", found[text]).tolist() for text in texts]
