"""Reads OpenTelemetry's JSON, by the GenAI conventions, old and new, OpenInference's or the Vercel AI SDK's."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.messages import decoded
from formats.logs.model import Call, Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.spans import SESSIONS, USERS, object_in
from formats.logs.traces import Rating, Step, Trace, call_of, conversations_of, tool_step
from formats.source import File

_ENVELOPES = ("resourceSpans", "resource_spans", "batches")
_LOGS = ("resourceLogs", "resource_logs")
_METADATA = ("traceloop.association.properties", "langsmith.metadata", "ai.telemetry.metadata", "metadata")
_USERS = ("user.id", "enduser.id", "gen_ai.user.id", "langfuse.user.id")
_USERS_IN_METADATA = tuple(f"{prefix}.{name}" for prefix in _METADATA for name in USERS)
_SESSIONS = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
_SESSIONS_IN_METADATA = tuple(f"{prefix}.{name}" for prefix in _METADATA for name in SESSIONS)
_KINDS = ("openinference.span.kind", "langsmith.span.kind", "gen_ai.operation.name", "ai.operationId")
_TOOLS = ("TOOL", "tool", "execute_tool", "ai.toolCall")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value", "ai.toolCall.args", "ai.toolCall.input", "gen_ai.prompt")
_RESULTS = ("gen_ai.tool.call.result", "output.value", "ai.toolCall.result", "ai.toolCall.output", "gen_ai.completion")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(system|user|assistant|tool)\.message|choice)")
_WRAPPERS = ("message", "message_content", "tool_call")  # OpenInference's, around each item of a list
_INNER = ("chain", "prompt", "parser", "retriever", "execute_event_loop_cycle")  # these log messages and call no model
_AGENTS = ("invoke_agent", "invoke_workflow")
_LOOKUPS = ("embeddings", "embedding", "rerank")  # their input is logged as a prompt, and nobody said it


def _fits(records: Sequence[Record]) -> bool:
    resources = (each for record in records[:10] for each in _list(record, *_ENVELOPES, *_LOGS))
    return any(isinstance(each, dict) and each.keys() & {"resource", "scopeSpans", "scope_spans"} for each in resources)


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    traces = defaultdict[str, Trace](Trace)
    logged = defaultdict[tuple[str, str], list[Record]](list)
    for place, record in records_in(files):
        with reading(place):
            events = list(_logged_events(record))
            for event in events:
                logged[event["trace"], event["span"]].append(event | {"place": place})
            if not (events or record.keys() & set(_ENVELOPES)):
                notes.leave_out("record that holds no spans", "records that hold no spans")
            for resource in _list(record, *_ENVELOPES):
                shared = _attributes(resource.get("resource") or {})
                for scope in _list(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans"):
                    for span in _list(scope, "spans"):
                        began = Moment.of(name_in(span, "startTimeUnixNano", "start_time_unix_nano"))
                        trace = traces[_hex(name_in(span, "traceId", "trace_id"))]
                        add_attributes(trace, span, shared | _attributes(span), began, notes)
    for (key, span_id), (first, *others) in logged.items():
        with reading(first["place"]):
            span = {"spanId": span_id, "events": [first, *others]}
            add_attributes(traces[key], span, first["about"], first["time"], notes)
    return conversations_of(traces, notes)


def _logged_events(record: Record) -> Iterator[dict[str, Any]]:
    """Yield the messages that were sent as log records, apart from their spans."""
    for resource in _list(record, *_LOGS):
        shared = _attributes(resource.get("resource") or {})
        for scope in _list(resource, "scopeLogs", "scope_logs"):
            for entry in _list(scope, "logRecords", "log_records"):
                about = shared | _attributes(entry)
                name = name_in(entry, "eventName", "event_name") or name_in(about, "event.name")
                trace = _hex(name_in(entry, "traceId", "trace_id"))
                if trace and (_MESSAGE_EVENT.fullmatch(name) or "gen_ai.input.messages" in about):
                    yield {
                        "name": name,
                        "attributes": {"gen_ai.event.content": _value(entry.get("body"))},
                        "about": about,
                        "trace": trace,
                        "span": name_in(entry, "spanId", "span_id"),
                        "time": Moment.of(name_in(entry, "timeUnixNano", "time_unix_nano", "observedTimeUnixNano")),
                    }


def add_attributes(trace: Trace, span: Record, about: Record, began: Moment, notes: Notes) -> None:
    """Add to a trace what a span's attributes, `about`, and its events say."""
    key, events = name_in(span, "spanId", "span_id"), _list(span, "events")
    for event in events:
        told = _attributes(event)
        about = {**told, **about}  # messages may be in an event of the span
        if name := name_in(told, "gen_ai.evaluation.name"):
            value = told.get("gen_ai.evaluation.score.value", told.get("gen_ai.evaluation.score.label"))
            trace.ratings.append(
                Rating(name, value, began, key, comment=name_in(told, "gen_ai.evaluation.explanation"))
            )
    if in_events := _in_events(events):
        about = {**in_events, **about}
    user = name_in(about, *_USERS, *_USERS_IN_METADATA)
    trace.note(user, name_in(about, *_SESSIONS, *_SESSIONS_IN_METADATA), began)
    kind = name_in(about, *_KINDS)
    if kind in _TOOLS:
        name = name_in(about, "gen_ai.tool.name", "tool.name", "ai.toolCall.name") or name_in(span, "name")
        sent, result = _first(about, _ARGUMENTS), _first(about, _RESULTS)
        if in_events:  # the arguments and the result, each as a message
            sent, result = (next((each["content"] for each in side), None) for side in in_events.values())
        trace.steps[key] = tool_step(began, name, sent, result)
    elif kind in _LOOKUPS or about.get("llm.request.type") in _LOOKUPS:
        notes.leave_out("span that embeds or ranks text", "spans that embed or rank text")
    elif not _is_wrapper(kind, about) and (call := _call(about, notes, plain=kind == "LLM")):
        trace.steps[key] = Step(began, call)
    else:
        if kind in _AGENTS or not name_in(span, "parentSpanId", "parent_span_id"):
            trace.whole = _call(about, Notes(), plain=True) or trace.whole
        notes.leave_out("span with no call of a model or tool", "spans with no call of a model or tool")


def _is_wrapper(kind: str, about: Record) -> bool:
    return kind in (*_AGENTS, *_INNER) or ("ai.prompt" in about and "ai.prompt.messages" not in about)


def _in_events(events: Sequence[Record]) -> Record:
    """Return a span's events of one message each, as the attributes that older spans have for them."""
    sent, replies = [], []
    for event in events:
        if not (named := _MESSAGE_EVENT.fullmatch(name_in(event, "name"))):
            continue
        told = _attributes(event)
        body = object_in(told, "gen_ai.event.content") or told
        message = object_in(body, "message") or body
        content = _first(message, ("content", "message", "message.content"))
        parts = decoded(content)
        plain = {
            "role": named[1] or "assistant",
            "content": parts if isinstance(parts, list) else content,
            "tool_calls": decoded(message.get("tool_calls")),
            "tool_call_id": message.get("id") if named[1] == "tool" else None,
        }
        if named[1]:
            sent.append(plain)
        else:
            replies.append(plain)
    return {"gen_ai.prompt": sent, "gen_ai.completion": replies[:1]} if sent or replies else {}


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
    return call_of(sent or _first(about, ("ai.prompt.messages", "ai.prompt")), reply or _vercel_reply(about), notes)


def _vercel_reply(about: Record) -> Record | None:
    text = name_in(about, "ai.response.text", "ai.response.object", "ai.result.text")
    calls = decoded(_first(about, ("ai.response.toolCalls", "ai.result.toolCalls"))) or []
    parts = [{"type": "text", "text": text}, *({**call, "type": "tool-call"} for call in calls)]
    return {"role": "assistant", "content": parts} if text or calls else None


def _first(about: Record, keys: Sequence[str]) -> Any:
    return next((about[key] for key in keys if about.get(key) is not None), None)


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
    if kind.startswith("bytes"):
        with suppress(ValueError):  # bytes that are no text, such as an image, are left out
            return base64.b64decode(value).decode()
        return None
    if kind.startswith("array"):
        return [_value(each) for each in _list(value, "values")]
    return _attributes(value, "values") if kind.startswith("kvlist") else value


def _hex(key: str) -> str:
    """Return a trace's id in hex. The standard asks for hex, and protobuf's own JSON gives base64."""
    return base64.b64decode(key).hex() if re.fullmatch(r"[A-Za-z0-9+/]{22}==", key) else key.lower()


def _list(record: Record, *keys: str) -> list[Any]:
    return next((record[key] for key in keys if isinstance(record.get(key), list)), [])


READER = Reader(_fits, _read)
