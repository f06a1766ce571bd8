"""Reads chat messages as turns, from the shapes of OpenAI's chat and Responses APIs, Anthropic and ShareGPT."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .chat import Message, ToolCall
from .tool_history import NO_RESULT, paired

_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
}
# Each of these lists the endings of the "type" of a message, or of a part of one.
_CALLS = ("tool_use", "_call", "mcp_approval_request")
_RESULTS = ("tool_result", "_call_output")
_IGNORED = ("reasoning", "item_reference", "compaction", "mcp_list_tools", "mcp_approval_response")
_TEXT_OR_MEDIA = ("text", "image", "image_url", "audio", "input_file", "document", "screenshot")


@dataclass(frozen=True)
class Turn:
    role: str  # system, user, assistant or tool, or whatever else the log calls it
    text: str = ""
    name: str = ""  # the speaker's, or the tool's whose result this is
    calls: tuple[ToolCall, ...] = ()
    call_id: str = field(default="", compare=False)  # of the call whose result this is

    @property
    def speaker(self) -> str:
        return f"{self.name} ({self.role})" if self.name else self.role

    @property
    def body(self) -> str:
        """Return the text, then each call on a line of its own."""
        calls = (f"[calls {call.name} {call.arguments}".rstrip() + "]" for call in self.calls)
        return "\n".join(filter(None, [self.text, *calls]))


def turns_of(messages: Iterable[Mapping[str, Any]]) -> tuple[Turn, ...]:
    """Return the turns that have text or calls, or raise ValueError for a malformed message.

    A tool's result is a turn of its own. Images, audio and reasoning are left out.
    """
    return tuple(turn for turn in every_turn(messages) if turn.text or turn.calls)


def every_turn(messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    """Yield the same turns as `turns_of`, and also the tool results that are empty."""
    tool_names: dict[str, str] = {}  # by the id of the call
    for message in messages:
        if not isinstance(message, Mapping):
            raise ValueError('a message must be an object like {"role": "user", "content": "..."}')
        for turn in _turns(message, tool_names):
            tool_names |= {call.id: call.name for call in turn.calls}
            if turn.text or turn.calls or turn.role == "tool":
                yield turn


def chat_of(turns: Iterable[Turn]) -> tuple[Message, ...]:
    """Return the turns as messages for a model, with each tool call followed by its result."""
    return paired(map(_message_of, turns))


def body_of(message: Message) -> str:
    return Turn(message.role, message.content, calls=message.tool_calls).body


def as_text(messages: Iterable[Message]) -> Iterator[Message]:
    """Yield the messages with their calls and results as plain text, the form that a served memory gets."""
    tool_names: dict[str, str] = {}
    for message in messages:
        tool_names |= {call.id: call.name for call in message.tool_calls}
        if not message.tool_call_id:
            yield Message(message.role, body_of(message))
        elif message.content not in ("", NO_RESULT):
            result = Turn("tool", message.content, tool_names.get(message.tool_call_id, ""))
            yield Message("assistant", transcript([result]))


def _message_of(turn: Turn) -> Message:
    if turn.role == "tool":
        return Message("tool", turn.text, tool_call_id=turn.call_id)
    return Message(turn.role, f"{turn.name}: {turn.text}" if turn.name and turn.text else turn.text, turn.calls)


def transcript(turns: Iterable[Turn]) -> str:
    """Return the turns as "speaker: text" lines, without system turns, which are no part of what happened."""
    return "\n".join(f"{turn.speaker}: {turn.body}" for turn in turns if turn.role != "system")


def _turns(message: Mapping[str, Any], tool_names: Mapping[str, str]) -> Iterator[Turn]:
    role = _string(message.get("role") or message.get("from")).lower()
    role = _ROLES.get(role, role)
    if role == "tool" or _has_type(message, _RESULTS):
        yield _result(message, tool_names)
    elif role:
        yield from _speaker_turns(role, message, tool_names)
    elif _has_type(message, _CALLS):
        yield Turn("assistant", calls=(_call(message),))
        result = _result(message, tool_names)
        if result.text:  # a tool that the provider runs has its output in the same item
            yield result
    elif not _has_type(message, _IGNORED):
        raise ValueError("a message has no role")


def _speaker_turns(role: str, message: Mapping[str, Any], tool_names: Mapping[str, str]) -> Iterator[Turn]:
    """Yield a speaker's message as turns, split at each tool result among its parts."""
    name = _string(message.get("name"))
    parts: list[Any] = []

    def turn(parts: list[Any]) -> Turn:
        text = "\n".join(filter(None, (_part_text(part) for part in parts if not _has_type(part, _CALLS))))
        return Turn(role, text, name, tuple(_call(part) for part in parts if _has_type(part, _CALLS)))

    for part in _as_list(_first(message, "content", "value", "refusal")):
        if _has_type(part, _RESULTS):
            yield turn(parts)
            yield _result(part, tool_names)
            parts = []
        else:
            parts.append(part)
    listed_calls = [*_as_list(message.get("tool_calls")), *_as_list(message.get("function_call"))]
    yield turn([*parts, *({**call, "type": "tool_use"} for call in listed_calls if isinstance(call, Mapping))])


def _call(entry: Mapping[str, Any]) -> ToolCall:
    inner = next((entry[key] for key in ("function", "custom") if isinstance(entry.get(key), Mapping)), entry)
    arguments = _first(inner, "arguments", "input", "args", "action", "queries", "code")
    call_id = _string(_first(entry, "call_id", "id"))
    return ToolCall(call_id, _string(_first(inner, "name", "type")), _unescaped(_string(arguments)))


def _result(entry: Mapping[str, Any], tool_names: Mapping[str, str]) -> Turn:
    call_id = _string(_first(entry, "tool_call_id", "tool_use_id", "call_id", "id"))
    text = "\n".join(filter(None, map(_result_text, _as_list(_first(entry, "content", "output", "value")))))
    if entry.get("is_error"):
        text = f"[error] {text}".strip()
    return Turn("tool", text, _string(entry.get("name")) or tool_names.get(call_id, ""), call_id=call_id)


def _part_text(part: Any) -> str:
    return _string(_first(part, "text", "refusal") if isinstance(part, Mapping) else part)


def _result_text(part: Any) -> str:
    """Return one part of a tool's result as text. A tool may return any JSON, which is kept whole."""
    return _part_text(part) if _has_type(part, _TEXT_OR_MEDIA) else _string(part)


def _unescaped(arguments: str) -> str:
    """Return JSON arguments with their escaped letters, those outside ASCII, written out."""
    try:
        return _string(json.loads(arguments)) if "\\u" in arguments else arguments
    except (ValueError, RecursionError):
        return arguments


def _has_type(entry: Any, types: tuple[str, ...]) -> bool:
    return isinstance(entry, Mapping) and _string(entry.get("type")).endswith(types)


def _first(entry: Mapping[str, Any], *keys: str) -> Any:
    return next((entry[key] for key in keys if entry.get(key) is not None), None)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _string(value: Any) -> str:
    """Return a string stripped, None as an empty string, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False, default=str)
