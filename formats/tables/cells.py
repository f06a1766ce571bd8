"""Reads a cell's value, whichever way it was typed. Each function raises ValueError with the cause."""

import json
import math
import re
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

from formats.records import Criterion
from mstar_runtime.analysis import parse_literal
from mstar_runtime.chat import Message
from mstar_runtime.conversation import chat_of, every_turn, transcript, turns_of
from mstar_runtime.text import clean_lines

_WEIGHTED = re.compile(r"[\[(]\s*([+-]?\d+(?:\.\d+)?)\s*[\])]\s*(.+)", re.DOTALL)


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", clean_lines(value).replace("\r", "\n")).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, date | time):
        return value.isoformat().removesuffix(":00")
    if isinstance(value, list):
        return ", ".join(map(text_of, _flat(value)))
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | bool) else str(value)


def _flat(nested: list[Any]) -> Iterator[Any]:
    """Flatten a list without recursion, since JSON may be nested more deeply than Python's stack allows."""
    waiting = nested[::-1]
    while waiting:
        if isinstance(value := waiting.pop(), list) and value:
            waiting += reversed(value)
        else:
            yield value


def answers_of(value: Any, *, plural: bool = False) -> list[str]:
    """Return the accepted answers in a cell: each item of a list, and each text in SQuAD's shapes.

    Text that looks like a list is read as one only under a plural header, since `[1, 2]` can be an answer.
    """
    if plural and isinstance(value, str) and isinstance(parsed := structured(value), list) and _all_answers(parsed):
        value = parsed
    entries = value if isinstance(value, list) else [value]
    texts = (_span_texts(entry) if _is_span(entry, plural) else [text_of(entry)] for entry in entries)
    return [text for each in texts for text in each if text]


def _span_texts(span: dict[str, Any]) -> list[str]:
    return [text_of(text) for text in (span["text"] if isinstance(span["text"], list) else [span["text"]])]


def _is_span(entry: Any, plural: bool) -> bool:
    return isinstance(entry, dict) and "text" in entry and (plural or "answer_start" in entry)


def _all_answers(entries: list[Any]) -> bool:
    return all(_is_span(entry, True) or not isinstance(entry, dict) for entry in entries)


def evidence_of(value: Any, known: Container[str]) -> list[tuple[str, str]]:
    """Return episode ids, each with a quote or with nothing. An id may itself hold a separator."""
    entries = structured(value)
    if not isinstance(entries, list):
        whole = text_of(entries)
        parts = [whole] if whole in known else [part.strip() for part in re.split(r"[;,|\n]", whole)]
        entries = [key for part in parts for key in ([part] if part in known else part.split())]
    return [(text_of(e["id"]), text_of(e.get("quote"))) if isinstance(e, dict) else (text_of(e), "") for e in entries]


def rubric_of(value: Any) -> tuple[Criterion, ...]:
    """Read a rubric from a list, or from one criterion a line. `[-2] Gives a dose` carries a weight."""
    entries = structured(value)
    criteria = tuple(map(_criterion, entries if isinstance(entries, list) else text_of(entries).split("\n")))
    criteria = tuple(criterion for criterion in criteria if criterion.text)
    if criteria and not any(criterion.weight > 0 for criterion in criteria):
        raise ValueError("a rubric needs at least one criterion with a positive weight")
    return criteria


def metadata_of(value: Any) -> dict[str, Any]:
    """Read a JSON object. Any other value is kept as text, under "value"."""
    match structured(value):
        case [dict(given)]:
            with suppress(TypeError, ValueError, RecursionError):
                return dict(json.loads(json.dumps(given, default=text_of), parse_constant=lambda name: None))
    return {"value": text} if (text := text_of(value)) else {}


def messages_of(value: Any) -> tuple[Message, ...]:
    turns = list(every_turn(_entries(value)))
    if turns and turns[-1].calls:
        raise ValueError("a case's messages end with a call that has no result. Give the expected call as tool_calls")
    messages = (replace(message, content=text_of(message.content)) for message in chat_of(turns))
    return tuple(message for message in messages if message.content or message.tool_calls or message.tool_call_id)


def transcript_of(value: Any) -> str:
    return text_of(transcript(turns_of(_entries(value))))


def _entries(value: Any) -> list[dict[str, Any]]:
    entries = structured(value)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError('messages must be a list like [{"role": "user", "content": "..."}]')
    return entries


def _criterion(entry: Any) -> Criterion:
    if not isinstance(entry, dict):
        text = text_of(entry)
        found = _WEIGHTED.fullmatch(text)
        return Criterion(found[2], float(found[1])) if found else Criterion(text)
    weight = float(entry["weight"] if "weight" in entry else entry.get("points", 1))
    if not math.isfinite(weight):
        raise ValueError("a criterion's weight must be a number")
    return Criterion(text_of(entry["text"] if "text" in entry else entry["criterion"]), weight)


def structured(value: Any) -> Any:
    """Parse a cell that holds a list or an object, as JSON or in Python's spelling, which pandas writes."""
    if isinstance(value, str) and value.strip()[:1] in ("[", "{"):
        for parse in (json.loads, parse_literal):
            with suppress(ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
                value = parse(value.strip())
                break
    return [value] if isinstance(value, dict) else value
