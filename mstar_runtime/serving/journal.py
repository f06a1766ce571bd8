"""The truth of a served memory: each scope's events, from which it can be rebuilt."""

import json
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .failures import DuplicateEpisode as DuplicateEpisode
from .failures import JournalError as JournalError
from .failures import NotForgotten as NotForgotten
from .store import connect
from .store.base import FORMAT as FORMAT
from .store.base import Run
from .store.events import COLUMNS, Event, Order, forgotten_since, parse_time, sortable
from .store.scope_store import ScopeStore as ScopeStore
from .store.sqlite import APPLICATION_ID as APPLICATION_ID

SCRUB_SECONDS = 5.0


class Journal:
    def __init__(self, path: str | Path) -> None:
        """`path` may be the address of a PostgreSQL database."""
        self.database = connect(path)
        if not self.fact("identity"):  # a dataset that takes from several stores tells them apart by it
            with self.database.transaction() as run:
                run("INSERT INTO facts VALUES ('identity', ?) ON CONFLICT (name) DO NOTHING", uuid.uuid4().hex)

    def close(self) -> None:
        self.database.close()

    def run(self, sql: str, *values: object) -> list[Any]:
        return self.database.run(sql, *values)

    def run_together(self, statements: Iterable[tuple[str, Sequence[object]]]) -> None:
        with self.database.transaction() as run:
            for sql, values in statements:
                run(sql, *values)

    def encoded(self, body: dict[str, Any]) -> str:
        return self.database.padding + json.dumps(body, ensure_ascii=False)

    def append(self, scope: str, kind: str, body: dict[str, Any], episode: str | None = None) -> int:
        with self.database.transaction(scope) as run:
            return self.insert(run, scope, kind, body, episode).seq

    def append_read(self, scope: str, body: dict[str, Any], head: int) -> int | None:
        """Unless something was forgotten after the event `head`, since the question may quote it."""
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
        time = parse_time(body.get("time"))
        when = time and sortable(time)
        latest = "SELECT coalesce(max(place), '') FROM events WHERE scope = ?"
        place, rank = order or (when or run(latest, scope)[0][0], None)
        rows = run(
            "INSERT INTO events (scope, kind, episode, place, rank, time, body) VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (scope, episode) DO NOTHING RETURNING seq",
            *(scope, kind, episode, place, rank, when, self.encoded(body)),
        )
        if not rows:
            raise DuplicateEpisode(f"The scope {scope!r} already has an episode {episode!r}. Update or forget it.")
        return Event(rows[0][0], kind, episode or "", (place, rank or rows[0][0]), body)

    def head(self, scope: str) -> int:
        """The scope's last event. Any change to what the program sees, by any process, raises it."""
        return int(self.run("SELECT coalesce(max(seq), 0) FROM events WHERE scope = ?", scope)[0][0])

    def position(self, scope: str) -> tuple[int, int]:
        """The count of a scope's events, and the last of them."""
        count, last = self.run("SELECT count(*), coalesce(max(seq), 0) FROM events WHERE scope = ?", scope)[0]
        return count, last

    def since(self, scope: str, seq: int) -> list[Event]:
        rows = self.run(f"SELECT {COLUMNS} FROM events WHERE scope = ? AND seq > ? ORDER BY seq", scope, seq)
        return [Event.from_row(row) for row in rows]

    def events(self, scope: str) -> list[tuple[int, str, str, dict[str, Any]]]:
        return [(event.seq, event.kind, event.id, event.body) for event in self.since(scope, 0)]

    def scopes(self, limit: int = 2**62, offset: int = 0) -> list[str]:
        sql = "SELECT DISTINCT scope FROM events WHERE kind = 'write' ORDER BY scope LIMIT ? OFFSET ?"
        return [scope for (scope,) in self.run(sql, limit, offset)]

    def episodes(self, scope: str, limit: int, offset: int = 0, *, newest_first: bool = False) -> list[Event]:
        order = "4 DESC, 5 DESC" if newest_first else "4, 5"
        sql = f"SELECT {COLUMNS} FROM events WHERE scope = ? AND kind = 'write' ORDER BY {order} LIMIT ? OFFSET ?"
        return [Event.from_row(row) for row in self.run(sql, scope, limit, offset)]

    def episode(self, scope: str, episode: str, run: Run | None = None) -> Event | None:
        rows = (run or self.run)(f"SELECT {COLUMNS} FROM events WHERE scope = ? AND episode = ?", scope, episode)
        return Event.from_row(rows[0]) if rows else None

    def first_hidden(self, scope: str, now: datetime | None) -> str | None:
        """The earliest time of an episode that a read at `now` must not see."""
        sql = "SELECT min(time) FROM events WHERE scope = ? AND time >= ?"
        return self.run(sql, scope, sortable(now))[0][0] if now else None

    def fact(self, name: str) -> str:
        return next((value for (value,) in self.run("SELECT value FROM facts WHERE name = ?", name)), "")

    def note(self, name: str, value: str, run: Run | None = None) -> None:
        sql = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        (run or self.run)(sql, name, value)

    def note_model(self, role: str, name: str, outdated: str) -> None:
        """When a model changes, `outdated` is run.

        What built the memory stays, so that it can still be rebuilt free.
        """
        if self.fact(role) != name:
            with self.database.transaction() as run:
                run(outdated)
                self.note(role, name, run)

    def scrub(self) -> None:
        """Leave no deleted byte in the file or in its log."""
        if not self.database.scrub(SCRUB_SECONDS):
            raise NotForgotten(
                "The text is out of every answer, but may still be in the store's files, because another connection "
                "is in the middle of reading them. Call `forget` again when it has finished."
            )
