"""Reads OpenTelemetry's JSON, with spans by the GenAI conventions, old and new, or by OpenInference's."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.model import Call, Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.traces import Rating, Step, Trace, call_of, conversations_of, tool_step
from formats.source import File

_ENVELOPES = ("resourceSpans", "resource_spans", "batches")
_USERS = ("user.id", "enduser.id", "gen_ai.user.id", "langfuse.user.id", "traceloop.association.properties.user_id")
_SESSIONS = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
_WRAPPERS = ("message", "message_content", "tool_call")  # OpenInference's, around each item of a list
_AGENTS = ("invoke_agent", "invoke_workflow")
_LOOKUPS = ("embeddings", "embedding", "rerank")  # their input is logged as a prompt, and nobody said it


def _fits(records: Sequence[Record]) -> bool:
    resources = (each for record in records[:10] for each in _list(record, *_ENVELOPES))
    return any(isinstance(each, dict) and each.keys() & {"resource", "scopeSpans", "scope_spans"} for each in resources)


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    traces = defaultdict[str, Trace](Trace)
    for place, record in records_in(files):
        with reading(place):
            if not record.keys() & set(_ENVELOPES):
                notes.leave_out("record that holds no spans", "records that hold no spans")
            for resource in _list(record, *_ENVELOPES):
                shared = _attributes(resource.get("resource") or {})
                for scope in _list(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans"):
                    for span in _list(scope, "spans"):
                        _add(traces[_hex(name_in(span, "traceId", "trace_id"))], span, shared, notes)
    return conversations_of(traces, notes)


def _add(trace: Trace, span: Record, shared: Record, notes: Notes) -> None:
    about, key = {**shared, **_attributes(span)}, name_in(span, "spanId", "span_id")
    began = Moment.of(name_in(span, "startTimeUnixNano", "start_time_unix_nano"))
    for event in _list(span, "events"):
        told = _attributes(event)
        about = told | about  # messages may be in an event of the span
        if name := name_in(told, "gen_ai.evaluation.name"):
            value = told.get("gen_ai.evaluation.score.value", told.get("gen_ai.evaluation.score.label"))
            trace.ratings.append(
                Rating(name, value, began, key, comment=name_in(told, "gen_ai.evaluation.explanation"))
            )
    trace.note(name_in(about, *_USERS), name_in(about, *_SESSIONS), began)
    kind = name_in(about, "openinference.span.kind", "gen_ai.operation.name")
    if kind in ("TOOL", "execute_tool"):
        name = name_in(about, "gen_ai.tool.name", "tool.name") or name_in(span, "name")
        sent = about.get("gen_ai.tool.call.arguments", about.get("input.value"))
        trace.steps[key] = tool_step(began, name, sent, about.get("gen_ai.tool.call.result", about.get("output.value")))
    elif kind in _LOOKUPS or about.get("llm.request.type") in _LOOKUPS:
        notes.leave_out("span that embeds or ranks text", "spans that embed or rank text")
    elif kind not in _AGENTS and (call := _call(about, notes, plain=kind == "LLM")):
        trace.steps[key] = Step(began, call)
    else:
        if kind in _AGENTS or not name_in(span, "parentSpanId", "parent_span_id"):
            trace.whole = _call(about, Notes(), plain=True) or trace.whole
        notes.leave_out("span with no call of a model or tool", "spans with no call of a model or tool")


def _call(about: Record, notes: Notes, *, plain: bool) -> Call | None:
    """Return a span's call to a model. With `plain`, input.value and output.value may stand in for messages."""
    sent, reply = (
        about.get(f"gen_ai.{side}.messages")
        or _numbered(about, f"llm.{side}_messages.")
        or _numbered(about, f"gen_ai.{older}.")
        or about.get(f"gen_ai.{older}")
        or (about.get(f"{side}.value") if plain else None)
        for side, older in (("input", "prompt"), ("output", "completion"))
    )
    return call_of(sent, reply, notes)


def _numbered(about: Record, prefix: str) -> list[Record]:
    """Rebuild messages that were flattened into keys such as 0.message.role."""
    tree: dict[str, Any] = {}
    for key, value in about.items():
        if key.startswith(prefix) and key[len(prefix) :][:1].isdecimal():
            *path, last = (part for part in key.removeprefix(prefix).split(".") if part not in _WRAPPERS)
            node = tree
            for part in path:
                node = node.setdefault(part, {})
            node[last] = value
    role = "user" if prefix.endswith(("input_messages.", "prompt.")) else "assistant"
    return [{"role": role, "content": each.get("contents"), **each} for each in _with_lists(tree) or ()]


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def _attributes(holder: Record, key: str = "attributes") -> dict[str, Any]:
    if isinstance(pairs := holder.get(key) or (), dict):
        return pairs
    return {pair["key"]: _value(pair.get("value")) for pair in pairs}


def _value(typed: Record | None) -> Any:
    kind, value = next(iter((typed or {"": None}).items()))
    if kind.startswith("array"):
        return [_value(each) for each in _list(value, "values")]
    return _attributes(value, "values") if kind.startswith("kvlist") else value


def _hex(key: str) -> str:
    """Return a trace's id in hex. The standard asks for hex, and protobuf's own JSON gives base64."""
    return base64.b64decode(key).hex() if re.fullmatch(r"[A-Za-z0-9+/]{22}==", key) else key.lower()


def _list(record: Record, *keys: str) -> list[Any]:
    return next((record[key] for key in keys if isinstance(record.get(key), list)), [])


READER = Reader(_fits, _read)
