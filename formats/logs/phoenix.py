"""Reads Phoenix's spans, from its API or a saved data frame. They are OpenTelemetry's, in another layout."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.messages import decoded
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.otlp import add_attributes
from formats.logs.spans import object_in, objects_in
from formats.logs.traces import Trace, conversations_of
from formats.source import File

_MESSAGES = ("llm.input_messages", "llm.output_messages")


def _fits(records: Sequence[Record]) -> bool:
    return any("context.trace_id" in record or _is_nested(record) for record in records[:10])


def _is_nested(record: Record) -> bool:
    return "start_time" in record and {"trace_id", "span_id"} <= object_in(record, "context").keys()


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    traces = defaultdict[str, Trace](Trace)
    for place, record in records_in(files):
        with reading(place):
            context = object_in(record, "context") or {key.removeprefix("context."): record[key] for key in record}
            columns = {key.removeprefix("attributes."): record[key] for key in record if key.startswith("attributes.")}
            about = dict(_flattened("", {**columns, **object_in(record, "attributes")}))
            if (kind := name_in(record, "span_kind").upper()) not in ("", "UNKNOWN"):
                about.setdefault("openinference.span.kind", kind)
            span = {
                "spanId": name_in(context, "span_id"),
                "parentSpanId": name_in(record, "parent_id"),
                "name": record.get("name"),
                "events": objects_in(record, "events"),
            }
            add_attributes(traces[context["trace_id"]], span, about, Moment.of(record.get("start_time")), notes)
    return conversations_of(traces, notes)


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield attributes under their dotted names. A data frame nests them, and CSV holds what is nested as JSON."""
    if key in (*_MESSAGES, "metadata", "user", "session"):
        value = decoded(value)
    if isinstance(value, list) and key.startswith(_MESSAGES):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not key.endswith(".value"):
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}".lstrip("."), inner)
    elif value not in (None, ""):
        yield key, value


READER = Reader(_fits, _read)
