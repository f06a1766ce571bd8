"""Writes a request in the endpoint's dialect, sending as little as will do."""

import json
import re
from collections.abc import Iterator, Set
from dataclasses import asdict, replace
from typing import Any

from ..calls.structured import schema_instruction
from ..chat import Message, Request, ToolCall
from ..text import clean
from . import quirks
from .settings import EndpointSettings

# The extra body may not lift the output limit, on which the cap relies, nor change the shape of the reply.
_RESERVED = {"model", "messages", "input", "stream", "n", "max_tokens", "max_completion_tokens", "max_output_tokens"}
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Google's documented stand-in
_STRICT_KEYWORDS = {"type", "title", "description", "enum", "properties", "required", "additionalProperties", "items"}


def write_body(settings: EndpointSettings, request: Request, known: Set[str]) -> tuple[str, dict[str, Any]]:
    """Return the path and the body of a request, given the quirks known so far."""
    responses = settings.dialect == "responses" or quirks.ONLY_RESPONSES in known
    body = (_responses_body if responses else _chat_body)(settings, request, known)
    temperature = settings.temperature if request.temperature is None else request.temperature
    if temperature is not None and quirks.NO_TEMPERATURE not in known:
        body["temperature"] = temperature
    extra = {name: value for name, value in settings.extra_body.items() if name not in _RESERVED}
    return "/responses" if responses else "/chat/completions", {"model": settings.model, **body, **extra}


def _chat_body(settings: EndpointSettings, request: Request, known: Set[str]) -> dict[str, Any]:
    body: dict[str, Any] = {"messages": [_chat_turn(each, known) for each in _messages(request, known)]}
    if request.tools:
        body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in request.tools]
    body[_limit_name(settings, known)] = request.max_tokens or settings.limit
    if settings.reasoning_effort and quirks.NO_REASONING_EFFORT not in known:
        body["reasoning_effort"] = settings.reasoning_effort
    if form := _format(request, known):
        body["response_format"] = {"type": "json_schema", "json_schema": form}
    return body


def _responses_body(settings: EndpointSettings, request: Request, known: Set[str]) -> dict[str, Any]:
    items = [item for message in _messages(request, known) for item in _responses_items(message)]
    body: dict[str, Any] = {"input": items, "store": False}
    if request.tools:
        body["tools"] = [{"type": "function", **asdict(tool), "strict": False} for tool in request.tools]
    body["max_output_tokens"] = request.max_tokens or settings.limit
    if settings.reasoning_effort and quirks.NO_REASONING_EFFORT not in known:
        body["reasoning"] = {"effort": settings.reasoning_effort}
    if form := _format(request, known):
        body["text"] = {"format": {"type": "json_schema", **form}}
    return body


def chat_message(message: Message) -> dict[str, Any]:
    tools = {"tool_calls": [chat_call(call) for call in message.tool_calls], "tool_call_id": message.tool_call_id}
    content = message.content or (None if message.tool_calls else "")
    return {"role": message.role, "content": content} | {name: value for name, value in tools.items() if value}


def _chat_turn(message: Message, known: Set[str]) -> dict[str, Any]:
    """Return the model's own turn as it came. Any other, such as a logged one, gets the stand-ins asked for."""
    original = json.loads(message.original or "null")
    turn = original if isinstance(original, dict) else chat_message(message)
    if message.role == "assistant" and quirks.WANTS_REASONING in known:
        turn["reasoning_content"] = turn.get("reasoning_content") or " "
    if message.tool_calls and quirks.WANTS_SIGNATURES in known:
        turn["tool_calls"][0].setdefault("extra_content", _NO_SIGNATURE)
    return turn


def chat_call(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _responses_items(message: Message) -> Iterator[dict[str, Any]]:
    if isinstance(original := json.loads(message.original or "null"), list):
        yield from original
        return
    if message.tool_call_id:
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
    elif message.content or not message.tool_calls:
        yield {"role": message.role, "content": message.content}
    for call in message.tool_calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _limit_name(settings: EndpointSettings, known: Set[str]) -> str:
    """Name the output limit's field. Only OpenAI and Azure get the newer name first: others may silently ignore it."""
    modern = bool(settings.azure_api_version) or settings.host.endswith(("api.openai.com", ".azure.com"))
    if quirks.NO_MAX_TOKENS in known or (modern and quirks.NO_MAX_COMPLETION_TOKENS not in known):
        return "max_completion_tokens"
    return "max_tokens"


def _messages(request: Request, known: Set[str]) -> list[Message]:
    messages = [replace(message, content=clean(message.content)) for message in request.messages]
    if quirks.NO_ORIGINALS in known:
        messages = [replace(message, original="") for message in messages]
    unheeded = quirks.IGNORES_JSON_SCHEMA in known or not _format(request, known)
    if request.schema and unheeded and not spells_out_schema(request):
        messages = _joined([*messages, Message("user", schema_instruction(request.schema))])
    if quirks.NO_SYSTEM_ROLE in known:
        messages = _joined([replace(each, role="user") if each.role == "system" else each for each in messages])
    return messages


def spells_out_schema(request: Request) -> bool:
    instruction = schema_instruction(request.schema or {})
    return any(instruction in message.content for message in request.messages)


def _joined(messages: list[Message]) -> list[Message]:
    """Join neighbouring messages of one role, since some chat templates insist that roles alternate."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role != "tool" and not joined[-1].tool_calls:
            message = replace(message, content=f"{joined.pop().content}\n\n{message.content}")
        joined.append(message)
    return joined


def _format(request: Request, known: Set[str]) -> dict[str, Any] | None:
    schema = request.schema
    if not schema or quirks.NO_JSON_SCHEMA in known or quirks.schema_quirk(schema) in known:
        return None
    name = re.sub(r"[^A-Za-z0-9_-]", "_", schema.get("title") or "reply")[:64]
    return {"name": name, "schema": schema, "strict": _allows_strict(schema)}


def _allows_strict(schema: Any) -> bool:
    """Tell whether a schema suits strict mode: every value typed, every object closed with all its keys required."""
    if not isinstance(schema, dict) or "type" not in schema or schema.keys() - _STRICT_KEYWORDS:
        return False
    if "array" in schema["type"] and not _allows_strict(schema.get("items")):
        return False
    if "object" not in schema["type"]:
        return True
    properties = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(properties)
    return closed and all(map(_allows_strict, properties.values()))
