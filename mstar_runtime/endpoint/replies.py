"""Reads a reply and its usage, in either dialect."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..calls.structured import strip_thinking
from ..chat import CHARS_A_TOKEN, PROMPT_CUT, Reply, ToolCall, Usage
from ..errors import Transient, Withheld
from ..text import clean, shorten
from .bodies import chat_call


@dataclass(frozen=True)
class _Output:
    text: str
    ending: str
    refusal: str
    tool_calls: tuple[ToolCall, ...]
    original: dict[str, Any] | list[dict[str, Any]]  # a message, or the items of Responses


def read_reply(data: dict[str, Any], body: dict[str, Any], seconds: float) -> Reply:
    output = _chat_output(data) if "messages" in body else _responses_output(data)
    sent = body.get("messages") or body.get("input") or ()
    prompt = "\n".join(map(_text_in, sent))
    usage = _usage(_part(data, "usage"), seconds) or _estimate(prompt + _tools_in(body, sent), output, seconds)
    usage = replace(usage, tier=shorten(clean(str(data.get("service_tier") or "")), 40))
    cut = output.ending in ("length", "max_tokens", "max_output_tokens", "model_length")
    original = clean(json.dumps(output.original, ensure_ascii=False)) if "tools" in body else ""
    text = strip_thinking(clean(output.text))
    reply = Reply(text, usage, cut, _warnings(prompt, usage), tool_calls=output.tool_calls, original=original)
    if output.refusal:
        raise Withheld(f"The model refused to answer: {shorten(clean(output.refusal), 300)}", reply)
    if output.ending.startswith(("content_filter", "refusal", "safety")):
        raise Withheld("The provider's content filter stopped the reply.", reply)
    return reply


def _chat_output(data: dict[str, Any]) -> _Output:
    choices = _parts(data, "choices")
    if not choices and not data.get("usage"):
        raise Transient("The endpoint's answer holds no reply.", maybe_billed=True)
    choice = choices[0] if choices else {}
    message = _part(choice, "message")
    content = message.get("content")
    text = content if isinstance(content, str) else _gathered(_parts(message, "content"), "text", "text")
    asked = _parts(message, "tool_calls")
    calls = tuple(_call(number, each.get("id"), _part(each, "function")) for number, each in enumerate(asked))
    mended = [_filled(each) | chat_call(call) for each, call in zip(asked, calls, strict=True)]
    original = {"role": "assistant", "content": None} | _filled(message | {"tool_calls": mended})
    return _Output(text, str(choice.get("finish_reason")).lower(), str(message.get("refusal") or ""), calls, original)


def _responses_output(data: dict[str, Any]) -> _Output:
    if "output" not in data or data.get("status") not in (None, "completed", "incomplete"):
        raise Transient("The endpoint's answer holds no finished reply.", maybe_billed=True)
    items = [item for item in _parts(data, "output") if item.get("type") == "message"]
    parts = [part for item in items if item.get("phase") != "commentary" for part in _parts(item, "content")]
    incomplete = data.get("status") == "incomplete"
    ending = str(_part(data, "incomplete_details").get("reason") or "length") if incomplete else "stop"
    original = [{name: value for name, value in item.items() if value is not None} for item in _parts(data, "output")]
    asked = [item for item in original if item.get("type") == "function_call"]
    calls = tuple(_call(number, item.get("call_id"), item) for number, item in enumerate(asked))
    for item, call in zip(asked, calls, strict=True):
        item.update(call_id=call.id, arguments=call.arguments)
    text, refusal = _gathered(parts, "output_text", "text"), _gathered(parts, "refusal", "refusal")
    return _Output(text, ending, refusal, calls, original)


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Leave out nulls and empty lists, which some servers write and then refuse to read."""
    return {name: value for name, value in fields.items() if value not in (None, [])}


def _text_in(sent: dict[str, Any]) -> str:
    """Return the text of a message or item that was sent, less any reasoning, which a server may drop uncounted."""
    content = sent.get("content") or sent.get("output") or ""
    if not isinstance(content, str):
        return "".join(_gathered(_parts(sent, "content"), kind, "text") for kind in ("text", "output_text"))
    return strip_thinking(content) if sent.get("role") == "assistant" else content


def _call(number: int, call_id: object, function: dict[str, Any]) -> ToolCall:
    """Read a tool call. Some servers give no id, or the arguments as an object."""
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    parts = (call_id or f"call_{number}", function.get("name", ""), text)
    return ToolCall(*(clean(str(part)) for part in parts))


def _usage(given: dict[str, Any], seconds: float) -> Usage | None:
    sent = _count(given, "prompt_tokens", "input_tokens")
    if not sent:
        return None
    received = _count(given, "completion_tokens", "output_tokens")
    unlisted = max(0, _count(given, "total_tokens") - sent - received)  # Gemini counts reasoning only in the total
    input_details = _part(given, "prompt_tokens_details") or _part(given, "input_tokens_details")
    output_details = _part(given, "completion_tokens_details") or _part(given, "output_tokens_details")
    cached = min(sent, _count(input_details, "cached_tokens"))
    written = _count(input_details, "cache_write_tokens") or _count(given, "cache_creation_input_tokens")
    return Usage(
        input_tokens=sent,
        output_tokens=received + unlisted,
        cached_tokens=cached,
        cache_write_tokens=min(sent - cached, written),
        reasoning_tokens=min(received + unlisted, _count(output_details, "reasoning_tokens") or unlisted),
        seconds=seconds,
        cost=reported_cost(given),
    )


def reported_cost(usage: dict[str, Any]) -> float | None:
    """Return the cost as OpenRouter gives it. With one's own key, `cost` is its fee, and the provider bills more."""
    upstream = _part(usage, "cost_details").get("upstream_inference_cost") if usage.get("is_byok") else 0
    amounts = [each for each in (usage.get("cost"), upstream) if isinstance(each, int | float) and 0 <= each < 1e6]
    return float(sum(amounts)) if len(amounts) == 2 else None


def _tools_in(body: dict[str, Any], sent: Iterable[dict[str, Any]]) -> str:
    parts = [body.get("tools"), *(message.get("tool_calls") or message.get("arguments") for message in sent)]
    return "".join(map(str, filter(None, parts)))


def _estimate(prompt: str, output: _Output, seconds: float) -> Usage:
    text = output.text + "".join(call.name + call.arguments for call in output.tool_calls)
    sent, received = (-(-len(each) // CHARS_A_TOKEN) for each in (prompt, text))
    return Usage(sent, received, seconds=seconds, estimated=True)


def _warnings(prompt: str, usage: Usage) -> tuple[str, ...]:
    """Warn if the server cut the prompt. A word takes at least a token, so clearly fewer tokens than words show it."""
    words = len(re.findall(r"\w+", prompt))
    # Code has far more tokens than words. There, a low count that is just a context's size gives the cut away.
    at_a_context = any(0 <= usage.input_tokens - 2**power <= 2 for power in range(11, 18))
    least = max(0.9 * words, at_a_context * len(prompt) / (CHARS_A_TOKEN + 0.5))
    if usage.estimated or words < 200 or usage.input_tokens >= least:
        return ()
    return (
        f"The endpoint read {usage.input_tokens:,} tokens of a prompt of {words:,} words, so it {PROMPT_CUT}. "
        "Raise the server's context length.",
    )


def _part(data: dict[str, Any], name: str) -> dict[str, Any]:
    value = data.get(name)
    return value if isinstance(value, dict) else {}


def _parts(data: dict[str, Any], name: str) -> list[dict[str, Any]]:
    value = data.get(name)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _gathered(parts: list[dict[str, Any]], kind: str, name: str) -> str:
    return "".join(str(part.get(name) or "") for part in parts if part.get("type") == kind)


def _count(data: dict[str, Any], *names: str) -> int:
    values = (data.get(name) for name in names)
    return next((int(value) for value in values if isinstance(value, int | float) and 0 < value < 2**31), 0)
