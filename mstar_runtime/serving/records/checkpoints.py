"""A scope's saved state for one program. It is only a cache, and opaque to the host."""

import json
from dataclasses import astuple, dataclass

from ..journal import Journal
from ..store.events import Order, forgotten_since


@dataclass
class Progress:
    """How far a memory has come in its journal."""

    head: int = 0  # the last event that it knows of
    order: Order = ("", 0)  # of the last that it applied
    applied: int = 0
    unconsolidated: bool = False


def load(journal: Journal, scope: str, program: str) -> tuple[Progress, bytes] | None:
    sql = "SELECT progress, state FROM checkpoints WHERE scope = ? AND program = ?"
    for stored, state in journal.run(sql, scope, program):
        head, (place, rank), applied, unconsolidated = json.loads(stored)
        return Progress(head, (place, rank), applied, unconsolidated), bytes(state)
    return None


def head(journal: Journal, scope: str, program: str) -> int:
    rows = journal.run("SELECT seq FROM checkpoints WHERE scope = ? AND program = ?", scope, program)
    return rows[0][0] if rows else 0


def save(journal: Journal, scope: str, program: str, progress: Progress, state: bytes) -> None:
    """An empty `state` says only that the program has been through these events."""
    with journal.database.transaction(scope, durable=False) as run:
        if not forgotten_since(run, scope, progress.head):
            run(
                "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?) ON CONFLICT (scope, program) DO UPDATE SET "
                "seq = excluded.seq, progress = excluded.progress, state = excluded.state "
                "WHERE excluded.seq >= checkpoints.seq",
                *(scope, program, progress.head, json.dumps(astuple(progress)) + journal.database.padding, state),
            )


def keep_only(journal: Journal, one: str, other: str) -> None:
    journal.run("DELETE FROM checkpoints WHERE program NOT IN (?, ?)", one, other)
