"""tau-bench as a test of learning from experience: the trials of some tasks are the history, and others give cases."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from formats.base import reading
from formats.ids import fingerprint
from formats.logs.episodes import contents_of
from formats.logs.files import records_in
from formats.logs.messages import decoded
from formats.logs.model import Conversation, Notes, Record
from formats.logs.tau_bench import attempt_in
from formats.records import DEFAULT_SCOPE, TOOL_CALLS, TOOLS, CaseRecord, Contents, DataError
from formats.source import File
from mstar_runtime.conversation import chat_of, every_turn
from mstar_runtime.text import counted

HELD_OUT = "held-out"
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def held_out(files: Sequence[File]) -> Contents:
    """A customer's tasks resemble each other, so they stay on one side, and are sealed together."""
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
    """The files hold no definitions, so these have only the names and types that the calls show."""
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
    return (
        schema | {"properties": {key: _schema(each) for key, each in value.items()}}
        if isinstance(value, dict)
        else schema
    )
