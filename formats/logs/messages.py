"""Finds the turns in a logged input or output, whichever library wrote it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from formats.logs.files import parse_partial_json
from formats.logs.model import Notes, Record, Turns
from formats.tables.cells import text_of
from mstar_runtime.conversation import turns_of

_MESSAGES = re.compile(r'[\s\[]*\{\s*"(role|messages|parts|content)"')
_LANGCHAIN_ROLES = ("human", "ai", "system", "tool")
_ITEMS = ("_call", "_call_output", "reasoning", "item_reference")  # how the types of the Responses API's items end
_BLOCKS = ("text", "tool_use", "tool_result", "thinking", "image", "image_url")
_MEDIA = ("image", "image_url", "image_file", "audio", "file", "document", "blob", "uri")
_HOLDERS = {
    "user": ("messages", "contents", "input", "question", "query", "user_input", "user_message", "message", "prompt"),
    "assistant": ("messages", "output", "answer", "response", "reply", "result", "message", "completion"),
}


def decoded(value: Any) -> Any:
    """Parse a value for as long as it is JSON text, since some tracers encode it twice."""
    while isinstance(value, str) and (value.lstrip()[:1] in ("[", "{", '"') or value == "null"):
        try:
            value = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            break
    return value


def turns_in(value: Any, role: str, notes: Notes) -> Turns:
    """Return the turns in an input or output. Whatever names no speaker gets `role`."""
    if isinstance(value := decoded(value), str) and _MESSAGES.match(value):
        value = _salvaged(value, notes)
    return turns_of(plain for message in _messages(value, role) if (plain := _plain(message, notes)))


def _salvaged(text: str, notes: Notes) -> Any:
    """Parse as much as possible of messages that a tracer has cut short."""
    try:
        value = parse_partial_json(text)
    except ValueError:
        notes.remarks.append("Some messages are not valid JSON, and were kept as plain text.")
        return text
    notes.remarks.append("Some messages were cut short in the log, and were kept as far as they go.")
    return value


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = str(value.get("type"))
    is_langchain = kind in _LANGCHAIN_ROLES and "content" in value
    return bool(value.get("role")) or {"from", "value"} <= value.keys() or is_langchain or kind.endswith(_ITEMS)


def _messages(value: Any, role: str) -> Iterator[Record]:
    value = decoded(value)
    if is_message(value):
        yield value
    elif isinstance(value, dict) and (inner := _payload(value, role)) is not value:
        yield from _messages(inner, role)
    elif isinstance(value, list) and any(is_message(each) or isinstance(each, list) for each in value):
        for each in value:
            yield from _messages(each, role)
    elif isinstance(value, list) and all(isinstance(each, dict) and _kind(each).endswith(_BLOCKS) for each in value):
        yield {"role": role, "content": value}
    elif value not in (None, {}):
        yield {"role": role, "content": text_of(value)}


def _payload(value: dict[str, Any], role: str) -> Any:
    """Return what a request, a response or a function's arguments hold, or else the value itself."""
    if alternatives := value.get("choices") or value.get("candidates"):
        return alternatives[0] if isinstance(alternatives, list) and isinstance(alternatives[0], dict) else value
    if value.keys() == {"args", "kwargs"}:
        return value["args"][0] if value["args"] else value["kwargs"]
    if "tool_calls" in value:
        return value | {"role": "assistant"}
    return next((value[key] for key in (*_HOLDERS[role], "content", "text") if value.get(key) is not None), value)


def _plain(message: Record, notes: Notes) -> Record | None:
    """Put a message into a shape that `turns_of` knows, or return None if it is no turn."""
    role = message.get("role") or (message["type"] if message.get("type") in _LANGCHAIN_ROLES else None)
    content = message.get("parts", message.get("content"))
    if message.get("type") == "reasoning":
        notes.leave_out("piece of reasoning", "pieces of reasoning")
    if not role:
        return message
    if role == "tool" and isinstance(content, dict) and content.keys() & {"function", "input_schema"}:
        return None  # LangChain's tracer lists the tools on offer as messages
    if isinstance(content, list):
        content = [_part(part, notes) if isinstance(part, dict) else part for part in content]
        if any(isinstance(part, dict) and part.get("type") == "tool_result" for part in content) and role == "tool":
            role = "user"
    elif isinstance(content, dict) and role != "tool" and "text" not in content:
        content = text_of(content)
    calls = message.get("tool_calls") or (message.get("additional_kwargs") or {}).get("tool_calls")
    return {**message, "role": role, "content": content, "tool_calls": decoded(calls)}


def _part(part: Record, notes: Notes) -> Record:
    kind = _kind(part)
    if kind.endswith(("reasoning", "thinking")) or part.get("thought"):
        notes.leave_out("piece of reasoning", "pieces of reasoning")
        return {"type": "text"}
    if kind.endswith(_MEDIA):
        notes.leave_out("image, recording or file", "images, recordings or files")
    if call := part.get("functionCall") or part.get("function_call"):
        return {**call, "type": "tool_use"}
    if result := part.get("functionResponse") or part.get("function_response"):
        return {"type": "tool_result", "name": result.get("name"), "content": result.get("response")}
    named = {"id": part.get("id") or part.get("toolCallId"), "name": part.get("name") or part.get("toolName")}
    if kind in ("tool_call_response", "tool-result"):
        returned = next((part[key] for key in ("response", "result", "output") if key in part), None)
        return {**named, "type": "tool_result", "content": returned}
    if kind == "tool-call":
        return {**part, **named, "type": "tool_use"}
    return {"text": part.get("content"), **part} if kind == "text" else part


def _kind(part: Record) -> str:
    return str(part.get("type") or "")
