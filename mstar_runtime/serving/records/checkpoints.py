"""A scope's saved state for one program. It is only a cache, and opaque to the host."""

import json
from dataclasses import dataclass, field

from ..journal import Journal
from ..store.events import Order, forgotten_since

# Failures go in front of the state, where a package that knows nothing of them finds a misfit, and replays.
_FAILURES = b"failures "


@dataclass
class Progress:
    """How far a memory has come in its journal."""

    head: int = 0  # the last event that it knows of
    order: Order = ("", 0)  # of the last that it applied
    applied: int = 0
    unconsolidated: bool = False
    failed: dict[str, str] = field(default_factory=dict)  # why the program did not take in an episode, by its id
    consolidation_error: str = ""  # of the last one


def load(journal: Journal, scope: str, program: str) -> tuple[Progress, bytes] | None:
    """Return the checkpoint, unless it has no record of failures: one from an earlier release may hide some."""
    sql = "SELECT progress, state FROM checkpoints WHERE scope = ? AND program = ?"
    for stored, state in journal.run(sql, scope, program):
        header, _, saved = bytes(state).partition(b"\n")
        if header.startswith(_FAILURES):
            head, (place, rank), applied, unconsolidated = json.loads(stored)
            failed, error = json.loads(header.removeprefix(_FAILURES))
            return Progress(head, (place, rank), applied, unconsolidated, failed, error), saved
    return None


def head(journal: Journal, scope: str, program: str) -> int:
    rows = journal.run("SELECT seq FROM checkpoints WHERE scope = ? AND program = ?", scope, program)
    return rows[0][0] if rows else 0


def save(journal: Journal, scope: str, program: str, progress: Progress, state: bytes) -> None:
    """Store a checkpoint. An empty `state` says only that the program has been through these events."""
    place = json.dumps([progress.head, progress.order, progress.applied, progress.unconsolidated])
    if state:
        state = _FAILURES + json.dumps([progress.failed, progress.consolidation_error]).encode() + b"\n" + state
    with journal.database.transaction(scope, durable=False) as run:
        if not forgotten_since(run, scope, progress.head):
            run(
                "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?) ON CONFLICT (scope, program) DO UPDATE SET "
                "seq = excluded.seq, progress = excluded.progress, state = excluded.state "
                "WHERE excluded.seq >= checkpoints.seq",
                *(scope, program, progress.head, place + journal.database.padding, state),
            )


def keep_only(journal: Journal, one: str, other: str) -> None:
    journal.run("DELETE FROM checkpoints WHERE program NOT IN (?, ?)", one, other)
