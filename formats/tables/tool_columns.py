"""Reads a row's tools, and the calls that it expects."""

import re
from collections.abc import Mapping
from typing import Any

from formats import tool_cases
from formats.records import TOOL_CALLS, TOOLS
from formats.tables.cells import structured

TOOL_FIELDS = (TOOLS, TOOL_CALLS)


def holds_objects(cell: Any) -> bool:
    """Tell whether a cell holds JSON objects. A column named tools may also list a carpenter's."""
    if isinstance(cell, str):
        return bool(re.match(r"\s*(\[\s*)?\{", cell))
    return isinstance(cell, dict) or (isinstance(cell, list) and any(isinstance(each, dict) for each in cell))


def awaits_reply(messages: Any) -> bool:
    entries = structured(messages)
    last = entries[-1] if isinstance(entries, list) and entries else None
    return isinstance(last, dict) and (last.get("role") or last.get("from")) not in ("assistant", "gpt", "ai", "model")


def tool_use_of(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row's tools and expected calls, for its case's `extra`."""
    tools = tool_cases.tools_of(structured(cells[TOOLS])) if TOOLS in cells else []
    names = [tool["function"]["name"] for tool in tools]
    calls = tool_cases.calls_of(structured(cells[TOOL_CALLS])) if TOOL_CALLS in cells else []
    if unknown := [call["name"] for call in calls if names and call["name"] not in names]:
        raise ValueError(f"it expects a call to {unknown[0]}, which is not among its tools ({', '.join(names[:30])})")
    return {key: value for key, value in {TOOLS: tools, TOOL_CALLS: calls}.items() if value}


def with_answer_as_calls(cells: dict[str, Any]) -> dict[str, Any]:
    """Take the answer as the expected calls, if the row has tools and the answer has a call's shape."""
    if TOOLS not in cells or TOOL_CALLS in cells or not holds_objects(cells.get("answer")):
        return cells
    if not all(map(_is_call, structured(cells["answer"]))):
        return cells
    return {TOOL_CALLS if field == "answer" else field: cell for field, cell in cells.items()}


def _is_call(entry: Any) -> bool:
    return isinstance(entry, dict) and ("function" in entry or {"name", "arguments"} <= entry.keys())
