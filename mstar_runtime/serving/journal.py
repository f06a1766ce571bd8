"""The truth of a served memory: each scope's events, from which it can be rebuilt."""

import json
import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .failures import DuplicateEpisode, NotForgotten
from .store import connect
from .store.base import Run
from .store.events import COLUMNS, Event, Order, StoredRecall, forgotten_since, parse_time, sortable

SCRUB_SECONDS = 5.0
_END_OF_TIME = "A"  # sorts after every digit


class JournalReader:
    """Reads a journal through `run`, which may be a read-only connection."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def head(self, scope: str) -> int:
        """Return the number of the scope's last event. Any change to what the program sees raises it."""
        return int(self.run("SELECT coalesce(max(seq), 0) FROM events WHERE scope = ?", scope)[0][0])

    def since(self, scope: str, seq: int) -> list[Event]:
        rows = self.run(f"SELECT {COLUMNS} FROM events WHERE scope = ? AND seq > ? ORDER BY seq", scope, seq)
        return [Event.from_row(row) for row in rows]

    def later(self, scope: str, order: Order, head: int) -> list[Event]:
        """Return the events up to `head` that come after `order`."""
        # `seq + 0` keeps the database from walking the whole scope by its numbers.
        sql = f"SELECT {COLUMNS} FROM events WHERE scope = ? AND place >= ? AND seq + 0 <= ?"
        rows = self.run(f"{sql} AND (place > ? OR coalesce(rank, seq) > ?)", scope, order[0], head, *order)
        return [Event.from_row(row) for row in rows]

    def dated_between(self, scope: str, start: str, end: str | None, head: int) -> list[Event]:
        """Return the episodes up to `head` whose times are from `start` to just before `end`, if there is one."""
        sql = f"SELECT {COLUMNS} FROM events WHERE scope = ? AND time >= ? AND time < ? AND seq + 0 <= ?"
        return [Event.from_row(row) for row in self.run(sql, scope, start, end or _END_OF_TIME, head)]

    def count_between(self, scope: str, start: str, end: str | None) -> int:
        sql = "SELECT count(*) FROM events WHERE scope = ? AND time >= ? AND time < ?"
        return int(self.run(sql, scope, start, end or _END_OF_TIME)[0][0])

    def last_dated(self, scope: str, head: int, limit: int) -> list[Event]:
        """Return the last dated episodes up to `head`, newest first."""
        which = "SELECT seq FROM events WHERE scope = ? AND seq + 0 <= ? AND coalesce(time, '') != ''"
        order = "ORDER BY place DESC, coalesce(rank, seq) DESC"
        rows = self.run(
            f"SELECT {COLUMNS} FROM events WHERE seq IN ({which} {order} LIMIT ?) {order}", scope, head, limit
        )
        return [Event.from_row(row) for row in rows]

    def all_events(self, format_number: int) -> list[Event]:
        """Return every scope's events in the order in which the program sees them, with no question in a read."""
        order = "'' AS place, seq AS turn" if format_number == 1 else "place, coalesce(rank, seq) AS turn"
        body = "CASE WHEN kind IN ('write', 'forget') THEN ltrim(body) ELSE '{}' END"
        rows = self.run(f"SELECT seq, scope, kind, episode, {order}, {body} FROM events ORDER BY scope, place, turn")
        return [Event.from_row(row) for row in rows]

    def written_chars(self) -> int:
        return int(self.run("SELECT coalesce(sum(length(ltrim(body))), 0) FROM events WHERE kind = 'write'")[0][0])

    def scopes(self, limit: int = 2**62, offset: int = 0) -> list[str]:
        sql = "SELECT DISTINCT scope FROM events WHERE kind = 'write' ORDER BY scope LIMIT ? OFFSET ?"
        return [scope for (scope,) in self.run(sql, limit, offset)]

    def episodes(self, scope: str, limit: int, offset: int = 0, *, newest_first: bool = False) -> list[Event]:
        order = "place DESC, coalesce(rank, seq) DESC" if newest_first else "place, coalesce(rank, seq)"
        sql = f"SELECT {COLUMNS} FROM events WHERE scope = ? AND kind = 'write' ORDER BY {order} LIMIT ? OFFSET ?"
        return [Event.from_row(row) for row in self.run(sql, scope, limit, offset)]

    def episode(self, scope: str, episode: str) -> Event | None:
        rows = self.run(f"SELECT {COLUMNS} FROM events WHERE scope = ? AND episode = ?", scope, episode)
        return Event.from_row(rows[0]) if rows else None

    def first_hidden(self, scope: str, now: datetime | None) -> str | None:
        """Return the earliest time of an episode that a read at `now` must not see."""
        sql = "SELECT min(time) FROM events WHERE scope = ? AND time >= ?"
        return self.run(sql, scope, sortable(now))[0][0] if now else None

    def recalls(self, scope: str | None = None) -> list[StoredRecall]:
        """Return the recalls that have not expired, oldest first: one scope's, or else all."""
        in_scope, values = ("", ()) if scope is None else ("AND scope = ?", (scope,))
        sql = f"SELECT id, scope, time, ltrim(body) FROM recalls WHERE expires > ? {in_scope} ORDER BY time, id"
        rows = self.run(sql, int(time.time()), *values)
        return [StoredRecall(key, whose, asked, json.loads(body)) for key, whose, asked, body in rows]

    def fact(self, name: str) -> str:
        rows = self.run("SELECT value FROM facts WHERE name = ?", name)
        return str(rows[0][0]) if rows else ""


class Journal(JournalReader):
    """Opens a store to read and write. It is created, or brought up to the newest format, if need be."""

    def __init__(self, path: str | Path) -> None:
        """Open the file at `path`, or the PostgreSQL database at that address."""
        self.database = connect(path)
        super().__init__(self.database.run)
        if not self.fact("identity"):  # a dataset that takes from several stores tells them apart by it
            with self.database.transaction() as run:
                run("INSERT INTO facts VALUES ('identity', ?) ON CONFLICT (name) DO NOTHING", uuid.uuid4().hex)

    def close(self) -> None:
        self.database.close()

    def encoded(self, body: dict[str, Any]) -> str:
        return self.database.padding + json.dumps(body, ensure_ascii=False)

    def append(self, scope: str, kind: str, body: dict[str, Any], episode: str | None = None) -> int:
        with self.database.transaction(scope) as run:
            return self.insert(run, scope, kind, body, episode).seq

    def append_read(self, scope: str, body: dict[str, Any], head: int) -> int | None:
        """Journal a read, unless something that its question may quote was forgotten after the event `head`."""
        with self.database.transaction(scope) as run:
            return None if forgotten_since(run, scope, head) else self.insert(run, scope, "read", body).seq

    def write(self, episodes: Sequence[tuple[str, str, dict[str, Any]]]) -> list[Event]:
        """Store all or none. Each is a scope, an id and a body, and one with no time is dated now."""
        with self.database.transaction(*{scope for scope, _, _ in episodes}) as run:
            # Read under the lock, or the loser of a race would arrive late and have its scope rebuilt.
            now = datetime.now(UTC).replace(tzinfo=None).isoformat()
            return [
                self.insert(run, scope, "write", body | {"time": body.get("time") or now}, episode)
                for scope, episode, body in episodes
            ]

    def insert(
        self,
        run: Run,
        scope: str,
        kind: str,
        body: dict[str, Any],
        episode: str | None = None,
        order: Order | None = None,
    ) -> Event:
        dated = parse_time(body.get("time"))
        when = dated and sortable(dated)
        latest = "SELECT coalesce(max(place), '') FROM events WHERE scope = ?"
        place, rank = order or (when or run(latest, scope)[0][0], None)
        rows = run(
            "INSERT INTO events (scope, kind, episode, place, rank, time, body) VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (scope, episode) DO NOTHING RETURNING seq",
            *(scope, kind, episode, place, rank, when, self.encoded(body)),
        )
        if not rows:
            raise DuplicateEpisode(f"The scope {scope!r} already has an episode {episode!r}. Update or forget it.")
        [(seq,)] = rows
        return Event(seq, scope, kind, episode or "", (place, rank or seq), body)

    def note(self, name: str, value: str, run: Run | None = None) -> None:
        sql = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        (run or self.run)(sql, name, value)

    def note_agent(self, name: str) -> None:
        """Drop another model's answers. The replies that built the memory stay, so that it can be rebuilt free."""
        if self.fact("agent") != name:
            with self.database.transaction() as run:
                run("DELETE FROM replies WHERE stage = 'answer'")
                self.note("agent", name, run)

    def scrub(self) -> None:
        """Leave no deleted byte in the file or in its log."""
        if not self.database.scrub(SCRUB_SECONDS):
            raise NotForgotten(
                "The text is out of every answer, but may still be in the store's files, because another connection "
                "is in the middle of reading them. Call `forget` again when it has finished."
            )
