"""Finds the messages in a logged input or output, whichever library wrapped them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from formats.logs.files import parse_partial_json
from formats.logs.model import Notes, Record, Turns
from formats.logs.printed import is_printed, parse_printed, parse_transcript
from formats.logs.streams import joined_stream
from mstar_runtime.conversation import turns_of
from mstar_runtime.message_shapes import ROLES, LeftOut, is_part, string
from mstar_runtime.message_shapes import is_message as is_message

_JSON_MESSAGES = re.compile(r'[\s\[]*\{\s*"(role|messages|parts|contents?|lc|type|id|model|choices|candidates|args)"')
_HOLDERS = {
    "user": (
        *("messages", "contents", "input", "inputs", "question", "query", "user_input", "user_query"),
        *("user_message", "new_message", "message", "prompt", "prompts", "content", "text"),
    ),
    "assistant": (
        *("messages", "output", "outputs", "final_output", "answer", "response", "reply", "result"),
        *("message", "completion", "content", "text"),
    ),
}
_ALTERNATIVES = ("choices", "candidates", "generations")
_OF_A_RESPONSE = {"usage", "model", "finish_reason", "finishReason", "stop_reason", "object", "error", "lc"}
_NAMES = {
    "media": ("image, recording or file", "images, recordings or files"),
    "reasoning": ("piece of reasoning", "pieces of reasoning"),
    "unread": ("text that cannot be read as a message", "texts that cannot be read as messages"),
}
_SHOWN = "Text that cannot be read as a message was left out. The first begins: "


def decoded(value: Any) -> Any:
    """Parse a value for as long as it is JSON text, since some tracers encode it twice."""
    while isinstance(value, str) and (value.lstrip()[:1] in ("[", "{", '"') or value == "null"):
        try:
            value = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            break
    return value


def turns_in(value: Any, role: str, notes: Notes) -> Turns:
    """Return the turns in an input or output, and note what is left out. Whatever names no speaker gets `role`."""
    left_out: list[LeftOut] = []
    turns = read_turns(value, role, notes, left_out)
    report(left_out, notes)
    return turns


def read_turns(value: Any, role: str, notes: Notes, left_out: list[LeftOut]) -> Turns:
    """Return the same turns as `turns_in`, and leave it to the caller to report what is added to `left_out`."""
    return turns_of(_messages(value, role, notes, left_out), left_out)


def report(left_out: Iterable[LeftOut], notes: Notes) -> None:
    """Count what was left out, and show the first text that could not be read."""
    for each in left_out:
        notes.leave_out(*_NAMES[each.kind])
        if each.sample and not any(remark.startswith(_SHOWN) for remark in notes.remarks):
            notes.remarks.append(f"{_SHOWN}{each.sample!r}")


def _messages(value: Any, role: str, notes: Notes, left_out: list[LeftOut]) -> Iterator[Record]:
    try:
        value = _parsed(value, role, notes)
    except ValueError:
        left_out.append(LeftOut.unread(value))
        return
    if value in (None, "", {}, []):
        return
    if isinstance(value, list) and all(isinstance(each, dict) and each.get("role") for each in value):
        yield from value
    elif message := _as_message(value, role):
        yield message
    elif (inner := _held(value, role)) is not None:
        for each in inner:
            yield from _messages(each, role, notes, left_out)
    elif role == "assistant" and _is_structured_reply(value):
        yield {"role": role, "content": string(value)}
    else:
        left_out.append(LeftOut.unread(value))


def _parsed(value: Any, role: str, notes: Notes) -> Any:
    """Parse messages that were logged as text, or raise ValueError. Return any other value as it is."""
    value = decoded(value)
    if role == "assistant" and (reply := joined_stream(value)):
        return reply
    if not isinstance(value, str):
        return value
    if _JSON_MESSAGES.match(value):
        salvaged = parse_partial_json(value)
        notes.remarks.append("Some messages were cut short in the log, and were kept as far as they go.")
        return salvaged
    if is_printed(value):
        return parse_printed(value)
    return (parse_transcript(value) or value) if role == "user" else value


def _as_message(value: Any, role: str) -> Record | None:
    """Return a message as it is, make one of bare text, parts or calls, and return None for anything else."""
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in ROLES:  # LangChain's pairs
            return {"role": value[0], "content": value[1]}
        are_parts = any(is_part(each) and not is_message(each) for each in value)
        has_speaker = any(is_message(each) and not is_part(each) for each in value)
        return {"role": role, "content": value} if are_parts and not has_speaker else None
    if not isinstance(value, dict):
        return {"role": role, "content": value}
    if is_message(value) and not _is_only_arguments(value):
        return value
    if value.get("tool_calls") or value.get("toolCalls"):
        return value | {"role": "assistant"}
    if role == "user" and "model" in value and isinstance(value.get("input"), str):  # a request, whose text may be JSON
        return {"role": role, "content": value["input"]}
    if value.get("parts"):
        return value | {"role": role}
    return {"role": role, "content": [value]} if is_part(value) else None


def _is_only_arguments(value: Record) -> bool:
    """Tell whether `role` is one of a function's arguments, beside the question that it was asked."""
    return "role" in value and not value.keys() & {"content", "parts"} and bool(value.keys() & {"question", "query"})


def _held(value: Any, role: str) -> list[Any] | None:
    """Return what a list, a request, a response or a function's arguments hold, or None if it is only data."""
    if isinstance(value, list):
        is_text = role == "user" and all(isinstance(each, str) for each in value)
        is_listed = any(is_message(each) or _holder(each, role) for each in value)
        return value if is_text or is_listed or _has_message(value) else None
    if role == "assistant" and (alternatives := next(filter(None, map(value.get, _ALTERNATIVES)), None)):
        while isinstance(alternatives, list) and alternatives:
            alternatives = alternatives[0]
        return [alternatives]
    if holder := _holder(value, role):
        return [value[holder]]
    if value.keys() <= {"args", "kwargs"}:
        arguments = value.get("args") if isinstance(value.get("args"), list) else []
        given = [*(arguments or ()), value.get("kwargs")]
        return [next(filter(_has_message, given), given[0])]
    if found := next(filter(_has_message, value.values()), None):
        return [found]
    return [] if value.keys() & set(_HOLDERS[role]) and not any(value.values()) else None


def _holder(value: Any, role: str) -> str:
    """Return the key under which an object has its messages or its text, or else an empty string."""
    if not isinstance(value, dict):
        return ""
    return next((key for key in _HOLDERS[role] if value.get(key) not in (None, "", [], {})), "")


def _has_message(value: Any) -> bool:
    if isinstance(value, dict):
        has_body = "role" not in value or bool(value.keys() & {"content", "parts", "tool_calls", "text"})
        is_said = has_body and is_message(value)
        return is_said or isinstance(value.get("parts"), list) or any(map(_has_message, value.values()))
    if isinstance(value, list):
        return any(map(_has_message, value)) or (len(value) == 2 and isinstance(value[0], str) and value[0] in ROLES)
    return isinstance(value, str) and (is_printed(value) or bool(_JSON_MESSAGES.match(value)))


def _is_structured_reply(value: Any) -> bool:
    """Tell whether a model answered in JSON. Nested objects could as well be a response that we do not know."""
    if isinstance(value, list):
        return not any(isinstance(each, list) or (isinstance(each, dict) and not _is_flat(each)) for each in value)
    return _is_flat(value)


def _is_flat(value: Record) -> bool:
    fields = (each for field in value.values() for each in (field if isinstance(field, list) else [field]))
    return not value.keys() & _OF_A_RESPONSE and not any(isinstance(each, dict | list) for each in fields)
