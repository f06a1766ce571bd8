"""tau-bench's trajectories: an agent's attempts at customers' tasks, each with its reward."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.messages import turns_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.source import File
from formats.tables.outcomes import FAILURE, SUCCESS

_FULL_REWARD = 1 - 1e-6


def _fits(records: Sequence[Record]) -> bool:
    return any({"task_id", "reward", "traj"} <= record.keys() for record in records[:10])


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    for place, record in records_in(files):
        with reading(place):
            attempt = attempt_in(record, notes)
        if attempt.turns:
            yield attempt
        else:
            notes.leave_out("trial that crashed before its first turn", "trials that crashed before their first turn")


def attempt_in(record: Record, notes: Notes) -> Conversation:
    """`info` holds the solution, so only the customer is taken from it. All trials of a task then share a scope."""
    customer = name_in((record.get("info") or {}).get("task") or {}, "user_id") or f"task-{record['task_id']}"
    turns = turns_in(record["traj"], "user", notes)
    said = [replace(turn, text=turn.text.replace("###STOP###", "").strip()) for turn in turns]
    notes.leave_out("turn that only says stop", "turns that only say stop", sum(not turn.body for turn in said))
    notes.leave_out(
        "empty message or tool result", "empty messages or tool results", max(len(record["traj"] or ()) - len(turns), 0)
    )
    return Conversation(
        customer,
        f"task-{record['task_id']}/trial-{record.get('trial', 0)}",
        Moment(),
        tuple(turn for turn in said if turn.body),
        outcome=SUCCESS if float(record["reward"]) >= _FULL_REWARD else FAILURE,
    )


READER = Reader(_fits, _read)
