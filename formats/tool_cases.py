"""Reads a case's tools and expected calls from any API's spelling. A wrong shape raises ValueError."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from mstar_runtime.chat import ToolCall
from mstar_runtime.conversation import Turn

Json = dict[str, Any]
_NAME = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_WRITTEN = re.compile(r"^\[calls (\S+?)(?: (.*))?\]$", re.MULTILINE)


def tools_of(entries: Any) -> list[Json]:
    """Return the tools as OpenAI's chat API defines them."""
    shape = 'tools must be a list like [{"name": ..., "parameters": {...}}]'
    tools = [_tool(entry) for entry in _objects(entries, shape)]
    names = [tool["function"]["name"] for tool in tools]
    if len(set(names)) < len(names):
        raise ValueError(f"two tools are named {next(name for name in names if names.count(name) > 1)}")
    return tools


def calls_of(entries: Any) -> list[Json]:
    """Return each call as a name and an object of arguments."""
    shape = 'the expected calls must be a list like [{"name": ..., "arguments": {...}}]'
    return [_call(entry) for entry in _objects(entries, shape)]


def in_words(calls: Iterable[Mapping[str, Any]]) -> str:
    """Write calls as a transcript shows them."""
    made = (ToolCall("", call["name"], json.dumps(call["arguments"], ensure_ascii=False)) for call in calls)
    return Turn("assistant", calls=tuple(made)).body


def calls_in(words: str) -> list[Json]:
    """Parse the calls that `in_words` wrote."""
    found = _WRITTEN.findall(words)
    if len(found) < words.count("[calls "):
        raise ValueError("each call needs a line of its own, in square brackets")
    return calls_of([{"name": name, "arguments": arguments} for name, arguments in found])


def _objects(entries: Any, shape: str) -> list[Mapping[str, Any]]:
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, Mapping) for entry in entries):
        raise ValueError(shape)
    return [entry["function"] if isinstance(entry.get("function"), Mapping) else entry for entry in entries]


def _tool(entry: Mapping[str, Any]) -> Json:
    name = _name(entry, "tool")
    parameters = entry.get("parameters") or entry.get("input_schema") or {"type": "object", "properties": {}}
    function = {"name": name, "description": str(entry.get("description") or "")}
    return {"type": "function", "function": function | {"parameters": _object(parameters, f"the parameters of {name}")}}


def _call(entry: Mapping[str, Any]) -> Json:
    name = _name(entry, "expected call")
    given: Any = next(
        (entry[key] for key in ("arguments", "args", "input", "kwargs", "parameters") if entry.get(key)), {}
    )
    return {"name": name, "arguments": _object(given, f"the arguments of {name}")}


def _name(entry: Mapping[str, Any], what: str) -> str:
    if not isinstance(name := entry.get("name"), str) or not _NAME.fullmatch(name):
        raise ValueError(f'each {what} needs a "name" of letters, digits and underscores')
    return name


def _object(value: Any, what: str) -> Json:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
        json.dumps(parsed, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise ValueError(f"{what} must be a JSON object")
    return parsed
