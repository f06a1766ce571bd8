"""A scope's saved state for one program. It is only a cache, and opaque to the host."""

import json
from dataclasses import dataclass, field
from itertools import islice

from ..journal import Journal
from ..store.base import Run
from ..store.events import Order, forgotten_since

# Failures go in front of the state, where a package that knows nothing of them finds a misfit, and replays.
_FAILURES = b"failures "
_ANY_ORDER = b"any order "  # in its place, where the program can delete an episode from this very state
NAMED_FAILURES = 3

Saved = tuple[str, bytes]  # a row's progress and state


@dataclass
class Progress:
    """How far a memory has come in its journal."""

    head: int = 0  # the last event that it knows of
    order: Order = ("", 0)  # of the latest that it applied; a later one may be known and still wait
    applied: int = 0
    unconsolidated: bool = False
    failed: dict[str, str] = field(default_factory=dict)  # why the program did not take in an episode, by its id
    consolidation_error: str = ""  # of the last one

    def failures(self) -> str:
        """Say which episodes the program could not take in, and why. Empty if it has them all."""
        sentences = []
        for episode, why in islice(reversed(self.failed.items()), NAMED_FAILURES):
            sentences.append(f"The episode {episode!r} was not fully taken in ({why}).")
        if len(self.failed) > NAMED_FAILURES:
            sentences.append(f"That holds for {len(self.failed):,} episodes in all.")
        if self.consolidation_error:
            sentences.append(f"The last consolidation failed ({self.consolidation_error}).")
        return " ".join(sentences)


def load(journal: Journal, scope: str, program: str, evicted: Saved | None = None) -> tuple[Progress, bytes] | None:
    """Return the checkpoint, or else the `evicted` one. One from an earlier release may hide failures, and is left."""
    sql = "SELECT progress, state FROM checkpoints WHERE scope = ? AND program = ?"
    for stored, state in journal.run(sql, scope, program) or ([evicted] if evicted else []):
        header, _, saved = bytes(state).partition(b"\n")
        if header.startswith((_FAILURES, _ANY_ORDER)):
            head, (place, rank), applied, unconsolidated = json.loads(stored)
            failed, error = json.loads(header.removeprefix(_FAILURES).removeprefix(_ANY_ORDER))
            return Progress(head, (place, rank), applied, unconsolidated, failed, error), saved
    return None


def evict(run: Run, scope: str) -> dict[str, Saved]:
    """Delete a scope's checkpoints, and return those from which an episode can be deleted, by their programs."""
    sql = "DELETE FROM checkpoints WHERE scope = ? AND substr(state, 1, {}) = ? RETURNING program, progress, state"
    rows = run(sql.format(len(_ANY_ORDER)), scope, _ANY_ORDER)
    run("DELETE FROM checkpoints WHERE scope = ?", scope)
    return {program: (progress, state) for program, progress, state in rows}


def head(journal: Journal, scope: str, program: str) -> int:
    rows = journal.run("SELECT seq FROM checkpoints WHERE scope = ? AND program = ?", scope, program)
    return rows[0][0] if rows else 0


def save(journal: Journal, scope: str, program: str, progress: Progress, state: bytes, *, any_order: bool) -> None:
    """Store a checkpoint. An empty `state` says only that the program has been through these events."""
    place = json.dumps([progress.head, progress.order, progress.applied, progress.unconsolidated])
    if state:
        mark = _ANY_ORDER if any_order else _FAILURES
        state = mark + json.dumps([progress.failed, progress.consolidation_error]).encode() + b"\n" + state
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
