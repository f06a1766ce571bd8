"""Chat messages in the shapes of OpenAI's chat and Responses APIs, Anthropic and ShareGPT, as one list of turns."""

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
_CALLS = ("tool_use", "_call", "mcp_approval_request")  # how the type of a part or an item ends
_RESULTS = ("tool_result", "_call_output")
_UNSAID = ("reasoning", "item_reference", "compaction", "mcp_list_tools", "mcp_approval_response")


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
        """What was said, then each call on a line of its own."""
        calls = (f"[calls {call.name} {call.arguments}".rstrip() + "]" for call in self.calls)
        return "\n".join(filter(None, [self.text, *calls]))


def turns_of(messages: Iterable[Mapping[str, Any]]) -> tuple[Turn, ...]:
    """A tool's result is a turn of its own. Images, audio and reasoning are left out. Raises ValueError."""
    return tuple(turn for turn in every_turn(messages) if turn.text or turn.calls)


def every_turn(messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    """With the results that are empty."""
    tools: dict[str, str] = {}  # names, by the id of the call
    for message in messages:
        if not isinstance(message, Mapping):
            raise ValueError('a message must be an object like {"role": "user", "content": "..."}')
        for turn in _turns(message, tools):
            tools |= {call.id: call.name for call in turn.calls}
            if turn.text or turn.calls or turn.role == "tool":
                yield turn


def chat_of(turns: Iterable[Turn]) -> tuple[Message, ...]:
    """As a model is sent them, with the tool calls and their results."""
    return paired(map(_sent, turns))


def body_of(message: Message) -> str:
    return Turn(message.role, message.content, calls=message.tool_calls).body


def as_text(messages: Iterable[Message]) -> Iterator[Message]:
    """Calls and results in words, as a served memory is told of them."""
    tools: dict[str, str] = {}
    for message in messages:
        tools |= {call.id: call.name for call in message.tool_calls}
        if not message.tool_call_id:
            yield Message(message.role, body_of(message))
        elif message.content not in ("", NO_RESULT):
            yield Message("assistant", transcript([Turn("tool", message.content, tools.get(message.tool_call_id, ""))]))


def _sent(turn: Turn) -> Message:
    if turn.role == "tool":
        return Message("tool", turn.text, tool_call_id=turn.call_id)
    return Message(turn.role, f"{turn.name}: {turn.text}" if turn.name and turn.text else turn.text, turn.calls)


def transcript(turns: Iterable[Turn]) -> str:
    """Without the system's instructions, which are no part of what happened."""
    return "\n".join(f"{turn.speaker}: {turn.body}" for turn in turns if turn.role != "system")


def _turns(message: Mapping[str, Any], tools: Mapping[str, str]) -> Iterator[Turn]:
    role = _plain(message.get("role") or message.get("from")).lower()
    role = _ROLES.get(role, role)
    if role == "tool" or _is(message, _RESULTS):
        yield _result(message, tools)
    elif role:
        yield from _spoken(role, message, tools)
    elif _is(message, _CALLS):
        yield Turn("assistant", calls=(_call(message),))
        if (result := _result(message, tools)).text:  # a tool that the provider runs has its output in the same item
            yield result
    elif not _is(message, _UNSAID):
        raise ValueError("a message has no role")


def _spoken(role: str, message: Mapping[str, Any], tools: Mapping[str, str]) -> Iterator[Turn]:
    name, parts = _plain(message.get("name")), list[Any]()

    def turn(parts: list[Any]) -> Turn:
        text = "\n".join(filter(None, (_said(part) for part in parts if not _is(part, _CALLS))))
        return Turn(role, text, name, tuple(_call(part) for part in parts if _is(part, _CALLS)))

    for part in _listed(_first(message, "content", "value", "refusal")):
        if _is(part, _RESULTS):
            yield turn(parts)
            yield _result(part, tools)
            parts = []
        else:
            parts.append(part)
    beside = [*_listed(message.get("tool_calls")), *_listed(message.get("function_call"))]
    yield turn([*parts, *({**call, "type": "tool_use"} for call in beside if isinstance(call, Mapping))])


def _call(entry: Mapping[str, Any]) -> ToolCall:
    inner = next((entry[key] for key in ("function", "custom") if isinstance(entry.get(key), Mapping)), entry)
    arguments = _first(inner, "arguments", "input", "args", "action", "queries", "code")
    return ToolCall(
        _plain(_first(entry, "call_id", "id")), _plain(_first(inner, "name", "type")), _readable(_plain(arguments))
    )


def _result(entry: Mapping[str, Any], tools: Mapping[str, str]) -> Turn:
    call = _plain(_first(entry, "tool_call_id", "tool_use_id", "call_id", "id"))
    text = "\n".join(filter(None, map(_returned, _listed(_first(entry, "content", "output", "value")))))
    return Turn(
        "tool",
        f"[error] {text}".strip() if entry.get("is_error") else text,
        _plain(entry.get("name")) or tools.get(call, ""),
        call_id=call,
    )


def _said(part: Any) -> str:
    return _plain(_first(part, "text", "refusal") if isinstance(part, Mapping) else part)


def _returned(part: Any) -> str:
    """A tool may return any JSON, which is kept whole."""
    if _is(part, ("text", "image", "image_url", "audio", "input_file", "document", "screenshot")):
        return _said(part)
    return _plain(part)


def _readable(arguments: str) -> str:
    """Arguments are often JSON in which every letter outside ASCII is escaped."""
    try:
        return _plain(json.loads(arguments)) if "\\u" in arguments else arguments
    except (ValueError, RecursionError):
        return arguments


def _is(entry: Any, types: tuple[str, ...]) -> bool:
    return isinstance(entry, Mapping) and _plain(entry.get("type")).endswith(types)


def _first(entry: Mapping[str, Any], *keys: str) -> Any:
    return next((entry[key] for key in keys if entry.get(key) is not None), None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _plain(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False, default=str)
