"""Joins a reply that was logged as it was streamed, in chunks or as server-sent events."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from formats.logs.model import Record

_EVENTS = re.compile(r'\s*(event: ?[\w.]+\s+)?data: ?\{"')
_DATA = re.compile(r"^data: ?(\{.*)", re.MULTILINE)


def joined_stream(value: Any) -> Record | None:
    """Return the whole reply of a stream from OpenAI or Anthropic, or None if the value is no such stream."""
    events = list(_events(value)) if isinstance(value, str) else value
    if not isinstance(events, list):
        return None
    with suppress(AttributeError, LookupError, TypeError):
        for event in events:
            if event.get("type") in ("response.completed", "response.incomplete"):
                return {"output": event["response"]["output"]}
        if deltas := [delta for event in events for delta in _deltas(event)]:
            return _message(deltas)
    return None


def _events(text: str) -> Iterator[Any]:
    for data in _DATA.findall(text) if _EVENTS.match(text) else ():
        with suppress(ValueError, RecursionError):  # the log may end within a line
            yield json.loads(data)


def _deltas(event: Record) -> list[Record]:
    """Return what an event adds to the first choice, in the shape of OpenAI's chat."""
    if event.get("type") == "response.output_text.delta":
        return [{"content": event["delta"]}]
    if event.get("type") == "content_block_start" and event["content_block"]["type"] == "tool_use":
        block = event["content_block"]
        return [{"tool_calls": [{"index": event["index"], "id": block["id"], "function": {"name": block["name"]}}]}]
    if event.get("type") == "content_block_delta":
        call = {"index": event["index"], "function": {"arguments": event["delta"].get("partial_json")}}
        return [{"content": event["delta"].get("text"), "tool_calls": [call]}]
    return [each["delta"] for each in event.get("choices") or () if each.get("delta") and not each.get("index")]


def _message(deltas: list[Record]) -> Record:
    calls = defaultdict[int, dict[str, str]](lambda: {"id": "", "name": "", "arguments": ""})
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        call, function = calls[piece.get("index", 0)], piece.get("function") or {}
        call["id"] = piece.get("id") or call["id"]
        call["name"] = function.get("name") or call["name"]
        call["arguments"] += function.get("arguments") or ""
    return {
        "role": "assistant",
        "content": "".join(delta.get("content") or delta.get("refusal") or "" for delta in deltas),
        "tool_calls": [
            {"id": call["id"], "function": {"name": call["name"], "arguments": call["arguments"] or "{}"}}
            for call in calls.values()
            if call["name"]
        ],
    }
