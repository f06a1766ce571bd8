"""Reads one chat message, in the shape of OpenAI, Anthropic, Gemini, LangChain, the Vercel AI SDK or ShareGPT."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .chat import ToolCall
from .media import holds_media, is_media_part, without_encoded_media

Entry = Mapping[str, Any]

ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "chatbot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
# Each of these lists the endings of the "type" of a message, or of a part of one.
_CALLS = ("tool_use", "_call", "tool-call", "mcp_approval_request")
_RESULTS = ("tool_result", "_call_output", "tool-result", "tool_call_response", "function_result")
_REASONING = ("reasoning", "thinking")
_MARKERS = ("item_reference", "compaction", "mcp_list_tools", "mcp_approval_response", "step-start")
# Gemini, Bedrock and Vercel put a call or a result under one of these keys.
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "toolInvocation")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_CONTENTS = ("content", "value", "refusal", "text", "message", "blocks")
_OUTPUTS = ("content", "output", "value", "response", "result", "parts")
_CALL_LISTS = ("tool_calls", "toolCalls", "toolInvocations", "function_call")
_TELLING_KEYS = ('"type"', '"data"', '"tool_call_id"')
_LABELS = ("role", "from", "type", "name", "id", "status", "finish_reason", "timestamp", "created_at")


@dataclass(frozen=True)
class LeftOut:
    kind: Literal["media", "reasoning", "unread"]
    sample: str = ""  # how something unread begins

    @classmethod
    def unread(cls, value: Any) -> "LeftOut":
        return cls("unread", without_encoded_media(string(value))[0][:80])


@dataclass(frozen=True)
class Result:
    call_id: str
    name: str
    text: str


Piece = str | ToolCall | Result


def is_message(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    return bool(role_of(unwrapped(value))) or is_item(value)


def is_item(message: Entry) -> bool:
    """Tell whether this is a call, a result or a marker, which the Responses API lists among the messages."""
    return _type(message).endswith((*_CALLS, *_RESULTS, *_REASONING, *_MARKERS))


def is_part(value: Any) -> bool:
    """Tell whether this is a part of a message's content, as opposed to any other data."""
    if not isinstance(value, Mapping):
        return False
    is_text = _type(value).endswith("text") or value.keys() == {"text"}
    has_tool = any(value.get(key) for key in (*_CALL_KEYS, *_RESULT_KEYS, "toolCallId"))
    is_media = _has_type_or_bytes(value) and is_media_part(value)
    return is_text or has_tool or is_media or is_item(value) or _is_openai_call(value)


def unwrapped(message: Entry) -> Entry:
    """Return the fields of a message that LangChain serialised, by `dumpd` or by `message_to_dict`."""
    if "lc" in message and isinstance(message.get("kwargs"), Mapping) and isinstance(message.get("id"), list):
        return {**message["kwargs"], "type": "".join(map(str, message["id"][-1:]))}
    if isinstance(data := message.get("data"), Mapping) and "content" in data and "role" not in message:
        return {**data, "type": message.get("type")}
    return message


def role_of(message: Entry) -> str:
    """Return the role under our name for it, or as it is written if it is none of ours, or else an empty string."""
    if role := string(message.get("role") or ("value" in message and message.get("from")) or None):
        return _known_role(role) or role
    return _known_role(_type(message)) if "content" in message else ""


def pieces_of(message: Entry, left_out: list[LeftOut]) -> list[Piece]:
    """Return the texts, calls and results of a speaker's message, in order."""
    if message.keys() == {"role", "content"}:  # most messages
        return _content(message["content"], left_out)
    pieces = _content(message.get("parts"), left_out)
    if not any(isinstance(piece, str) for piece in pieces):  # Vercel's `content` repeats the text of its `parts`
        pieces = _content(next(filter(_is_given, map(message.get, _CONTENTS)), None), left_out) + pieces
    made = [piece for piece in pieces if isinstance(piece, ToolCall)]
    for entry in _listed_calls(message):
        listed = list(_call_and_result(entry, left_out))
        if listed[0] not in made and not any(call.id and call.id == _call_id(entry) for call in made):
            pieces += listed
    if not pieces and not message.keys() & {*_CONTENTS, *_CALL_LISTS, "parts"}:
        left_out += [LeftOut.unread(message)] if any(message[key] for key in message.keys() - _LABELS) else []
    return pieces


def results_of(message: Entry, left_out: list[LeftOut]) -> list[Piece]:
    """Return what a tool's message holds: one result, or one for each of its parts."""
    content = message.get("parts") or message.get("content")
    if isinstance(content, list) and any(map(_is_result, content)):
        return _content(content, left_out)
    is_offer = isinstance(content, Mapping) and content.keys() & {"function", "input_schema"}
    if is_offer and not message.get("tool_call_id"):  # LangChain's tracer lists the tools on offer as messages
        return []
    return [_result(message, left_out)]


def pieces_in(part: Any, left_out: list[LeftOut]) -> Iterator[Piece]:
    """Yield what one part of a message, or one item of the Responses API, holds."""
    if not isinstance(part, Mapping):
        yield _text(part, left_out)
    elif _type(part).endswith(_REASONING) or part.get("thought") or part.get("reasoningContent"):
        left_out.append(LeftOut("reasoning"))
    elif _is_result(part):
        yield _result(_inner(part, _RESULT_KEYS), left_out)
    elif _is_call(part):
        yield from _call_and_result(_inner(part, _CALL_KEYS), left_out)
    elif (text := _first(part, "text", "refusal")) is not None:
        yield _text(text.get("value", text) if isinstance(text, Mapping) else text, left_out)
    elif is_media_part(part):
        left_out.append(LeftOut("media"))
    elif isinstance(part.get("content"), str):
        yield _text(part["content"], left_out)
    elif not _type(part).endswith(_MARKERS) and any(part[key] for key in part.keys() - _LABELS):
        left_out.append(LeftOut.unread(part))


def string(value: Any) -> str:
    """Return a string stripped, None as an empty string, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False, default=str)


def _content(content: Any, left_out: list[LeftOut]) -> list[Piece]:
    if content is None:
        return []
    if isinstance(content := _decoded_parts(content), str):
        return [text] if (text := _text(content, left_out)) else []
    if isinstance(content, Mapping) and not is_part(content):
        content = content.get("parts") or content.get("text") or _data(content, left_out)
    return [piece for part in _as_list(content) for piece in pieces_in(part, left_out) if piece]


def _decoded_parts(content: Any) -> Any:
    """Return the parts that a tracer wrote as JSON text, or else the content as it is."""
    if isinstance(content, str) and content.startswith("[") and '"type"' in content:
        parts = _parsed(content)
        if isinstance(parts, list) and all(map(is_part, parts)):
            return parts
    return content


def _listed_calls(message: Entry) -> list[Entry]:
    for holder in (message, message.get("additional_kwargs")):
        if isinstance(holder, Mapping) and (calls := next(filter(None, map(holder.get, _CALL_LISTS)), None)):
            calls = _parsed(calls) if isinstance(calls, str) else calls
            return [call for call in _as_list(calls) if isinstance(call, Mapping)]
    return []


def _call_and_result(entry: Entry, left_out: list[LeftOut]) -> Iterator[Piece]:
    """Yield a call, and its result where the same entry has it, as for a tool that the provider runs."""
    inner = _inner(entry, ("function", "custom"))
    arguments = _first(inner, "arguments", "input", "args", "action", "queries", "code")
    if isinstance(arguments, str) and "\\u" in arguments:  # write out the letters outside ASCII
        arguments = _parsed(arguments)
    name = string(_first(inner, "name", "toolName")) or _type(inner).removeprefix("tool-")
    yield ToolCall(_call_id(entry), name, _data(arguments, left_out))
    if (result := _result(entry, left_out)).text:
        yield Result(result.call_id, name, result.text)


def _result(entry: Entry, left_out: list[LeftOut]) -> Result:
    text = _output(_first(entry, *_OUTPUTS, "errorText"), left_out)
    if entry.get("is_error") or entry.get("isError") or entry.get("errorText"):
        text = f"[error] {text}".strip()
    return Result(_call_id(entry), string(_first(entry, "name", "toolName")), text)


def _output(value: Any, left_out: list[LeftOut]) -> str:
    """Return what a tool returned as text. It may be any JSON, which is kept whole but for its media."""
    value = _decoded_result(_decoded_parts(value))
    if isinstance(value, list):
        return "\n".join(filter(None, (_output(each, left_out) for each in value)))
    if not isinstance(value, Mapping):
        return _text(value, left_out)
    if value.keys() == {"type", "value"} and _type(value).endswith(("text", "json", "content")):  # Vercel's
        return _output(value["value"], left_out)
    if _type(value).endswith("text") and isinstance(text := _first(value, "text", "content"), str):
        return _text(text, left_out)
    if _is_wrapped_result(value):
        return _result(unwrapped(value), left_out).text
    return _data(value, left_out)


def _decoded_result(value: Any) -> Any:
    """Parse a result that is JSON text if it has a wrapper or media to shed. Any other keeps its wording."""
    if not isinstance(value, str) or not value.startswith(("{", "[")) or not any(key in value for key in _TELLING_KEYS):
        return value
    parsed, media = _parsed(value), list[LeftOut]()
    _without_media(parsed, media)
    return parsed if media or (isinstance(parsed, Mapping) and _is_wrapped_result(parsed)) else value


def _data(value: Any, left_out: list[LeftOut]) -> str:
    return _text(_without_media(value, left_out), left_out)


def _without_media(value: Any, left_out: list[LeftOut]) -> Any:
    if isinstance(value, bytes) or (isinstance(value, Mapping) and holds_media(value)):
        left_out.append(LeftOut("media"))
        return None
    if isinstance(value, Mapping):
        return {key: _without_media(each, left_out) for key, each in value.items()}
    return [_without_media(each, left_out) for each in value] if isinstance(value, list) else value


def _text(value: Any, left_out: list[LeftOut]) -> str:
    text, count = without_encoded_media(string(value))
    if count:
        left_out += [LeftOut("media")] * count
    return text.strip()


def _is_call(part: Entry) -> bool:
    return _type(part).endswith(_CALLS) or any(map(part.get, (*_CALL_KEYS, "toolCallId"))) or _is_openai_call(part)


def _is_openai_call(part: Entry) -> bool:
    return isinstance(part.get("function"), Mapping) and "arguments" in part["function"]


def _is_result(part: Any) -> bool:
    return isinstance(part, Mapping) and (_type(part).endswith(_RESULTS) or any(map(part.get, _RESULT_KEYS)))


def _is_wrapped_result(value: Entry) -> bool:
    """Tell whether a tool returned a message or a result of MCP, and not the bare value."""
    is_named = "call_id" in value or "tool_use_id" in value
    if (is_named and _is_result(value)) or role_of(unwrapped(value)) == "tool":
        return any(key in unwrapped(value) for key in _OUTPUTS)
    parts = value.get("content")
    is_bare = value.keys() <= {"content", "isError", "structuredContent", "_meta"}
    return is_bare and isinstance(parts, list) and bool(parts) and all(map(is_part, parts))


def _has_type_or_bytes(part: Entry) -> bool:
    return "type" in part or holds_media(part)


def _known_role(name: str) -> str:
    """Return our name for a role, or for a class of LangChain's such as AIMessageChunk."""
    return ROLES.get(name.lower().removesuffix("chunk").removesuffix("message"), "")


def _call_id(entry: Entry) -> str:
    return string(_first(entry, "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id", "id"))


def _inner(entry: Entry, keys: tuple[str, ...]) -> Entry:
    return next((entry[key] for key in keys if isinstance(entry.get(key), Mapping)), entry)


def _type(entry: Entry) -> str:
    return kind if isinstance(kind := entry.get("type"), str) else ""


def _is_given(value: Any) -> bool:
    return value not in (None, "", [])


def _first(entry: Entry, *keys: str) -> Any:
    return next((entry[key] for key in keys if entry.get(key) is not None), None)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
