"""Adds a span to its trace. Each tracer has its own names for the same few fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from formats.logs.messages import decoded
from formats.logs.model import Moment, Notes, Record
from formats.logs.traces import Step, Trace, call_of, tool_step

USERS = ("user_id", "userId", "user", "end_user", "customer_id")  # what applications call them in metadata
SESSIONS = ("session_id", "sessionId", "thread_id", "conversation_id")


@dataclass(frozen=True)
class Span:
    id: str
    parent: str  # empty for the root, whose input and output are the application's own
    kind: str  # "llm", "tool", or anything else for a wrapper
    name: str
    began: Moment
    sent: Any
    reply: Any


def add_span(trace: Trace, span: Span, notes: Notes, called: str = "span") -> None:
    key = span.id or str(len(trace.steps))
    if span.kind == "tool":
        trace.steps[key] = tool_step(span.began, span.name, span.sent, span.reply)
    elif span.kind == "llm" and (call := call_of(span.sent, span.reply, notes)):
        trace.steps[key] = Step(span.began, call)
    else:
        if not (trace.whole or span.parent):
            trace.whole = call_of(span.sent, span.reply, Notes())
        notes.leave_out(f"{called} with no call of a model or tool", f"{called}s with no call of a model or tool")


def object_in(record: Record, key: str) -> Record:
    """Return the object under a key, or an empty one. A table's cell holds it as JSON."""
    value = decoded(record.get(key))
    return value if isinstance(value, dict) else {}


def objects_in(record: Record, key: str) -> Sequence[Record]:
    values = decoded(record.get(key))
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []
