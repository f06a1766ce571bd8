"""Reads tau-bench's trials, each an agent's attempt at a customer's task, as episodes or as held-out cases."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from formats.base import reading
from formats.ids import fingerprint
from formats.logs.episodes import contents_of
from formats.logs.files import records_in
from formats.logs.messages import decoded, turns_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.records import DEFAULT_SCOPE, TOOL_CALLS, TOOLS, CaseRecord, Contents, DataError
from formats.source import File
from formats.tables.outcomes import FAILURE, SUCCESS
from mstar_runtime.conversation import chat_of, every_turn
from mstar_runtime.text import counted

HELD_OUT = "held-out"
_FULL_REWARD = 1 - 1e-6
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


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
    """Read a trial into its customer's scope. Nothing else is taken from `info`, which holds the solution."""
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


def held_out(files: Sequence[File]) -> Contents:
    """Make a history of half the customers, and cases of the rest. A customer's tasks are alike, so stay together."""
    trials = []
    for place, record in records_in(files):
        with reading(place):
            trials.append((place, record, attempt_in(record, Notes())))
    customers = sorted({attempt.user for *_, attempt in trials}, key=fingerprint)
    sealed = {customer: number % 3 == 2 for number, customer in enumerate(customers[1::2])}
    tools, cases = _tools(attempt for *_, attempt in trials), dict[str, CaseRecord]()
    for place, record, attempt in (trial for trial in trials if trial[2].user in sealed):
        with reading(place):
            for case in _cases(record):
                cases.setdefault(
                    case.id, replace(case, sealed=sealed[attempt.user], extra={**case.extra, TOOLS: tools})
                )
    if not cases:
        raise DataError("No held-out trial makes a call of its task's solution, so there is no case. Load more tasks.")
    notes, history = Notes(), [replace(each, user=DEFAULT_SCOPE) for *_, each in trials if each.user not in sealed]
    notes.remarks.append(
        f"{counted(len(trials) - len(history), 'trial was', 'trials were')} held out of the history. Each case asks "
        "for one call of a solution, at the point where a trial made it. This is not tau-bench's own score."
    )
    return replace(contents_of("tau-bench", history, notes, {}), cases=tuple(cases.values()), scorer="tool-call")


def _cases(record: Record) -> Iterator[CaseRecord]:
    actions = ((record.get("info") or {}).get("task") or {}).get("actions") or ()
    solution = [{"name": action["name"], "arguments": action["kwargs"]} for action in actions]
    turns = list(every_turn(record["traj"] or ()))
    for position, turn in enumerate(turns):
        made = [{"name": call.name, "arguments": decoded(call.arguments)} for call in turn.calls]
        if len(made) == 1 and made[0] in solution:
            key = f"task-{record['task_id']}/call-{solution.index(made[0]) + 1}"
            yield CaseRecord(
                DEFAULT_SCOPE, key, chat_of(turns[:position]), category=made[0]["name"], extra={TOOL_CALLS: made}
            )


def _tools(attempts: Iterable[Conversation]) -> list[dict[str, Any]]:
    """Infer the tools' names and types from the calls, since the files hold no definitions."""
    shapes: dict[str, dict[str, Any]] = {}
    for call in (call for attempt in attempts for turn in attempt.turns for call in turn.calls):
        if isinstance(arguments := decoded(call.arguments), dict):
            known = shapes.setdefault(call.name, {})
            for name, value in arguments.items():
                known[name] = max(known.get(name, {}), _schema(value), key=lambda schema: len(json.dumps(schema)))
    return [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": properties}}}
        for name, properties in sorted(shapes.items())
    ]


def _schema(value: Any) -> dict[str, Any]:
    schema = {"type": _TYPES.get(type(value), "string")}
    if isinstance(value, list):
        return schema | {"items": _schema(value[0] if value else "")}
    if isinstance(value, dict):
        return schema | {"properties": {key: _schema(each) for key, each in value.items()}}
    return schema


READER = Reader(_fits, _read)
