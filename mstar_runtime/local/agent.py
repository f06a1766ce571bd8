"""The task agent for the built-in reader, which can read a passage but cannot write JSON."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from ..chat import Message, Reply, Request, Tool
from ..contract import Declaration, Episode, Field, kind_of, kinds_of
from ..conversation import body_of
from ..system_prompt import answer_instruction, filled
from ..text import paragraphs

EXTRACT_CHARS = 1_200  # of an episode: the reader's time grows with its prompt, and each field is one call
EXTRACT_TOKENS = 32

_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")
_EMPTY: dict[str, Callable[[], Any]] = {"integer": int, "number": float, "object": dict, "array": list}


class ReaderAgent:
    context_chars = 3_000

    def __init__(self, ask: Callable[[Request], Reply], system_prompt: str = "") -> None:
        self.ask = ask
        self._system_prompt = system_prompt

    def extract(self, declaration: Declaration, episode: Episode) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Return the item's values, and the keys of the replies that gave them."""
        values: dict[str, Any] = {}
        keys = []
        for field in declaration.item_fields:
            if _can_fill(field.type):
                reply = self.ask(_extraction(declaration, field, episode))
                values[field.name] = _coerce(reply.text, field.type)
                keys.append(reply.key)
            elif field.required:
                values[field.name] = _empty(field.type)
        return values, tuple(keys)

    def query(
        self, declaration: Declaration, question: str, earlier: Sequence[Message] = (), now: datetime | None = None
    ) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Return the question itself, which is a better query than any that the reader could write."""
        return verbatim_query(declaration, question), ()

    def answer(
        self, declaration: Declaration, messages: tuple[Message, ...], context: str, tools: tuple[Tool, ...] = ()
    ) -> Reply:
        """Answer without calling tools. A prompt that is too long loses its middle, so the question comes last."""
        others = list(messages)
        asked = [index for index, message in enumerate(messages) if message.role == "user"]
        question = others.pop(asked[-1] if asked and messages[-1].role == "tool" else -1)
        history = "\n".join(f"{message.role}: {body_of(message)}" for message in others)
        context = context[: self.context_chars]
        parts = (
            (filled(self._system_prompt, declaration, context), history)
            if self._system_prompt
            else (declaration.always_on, context, history, answer_instruction("", declaration))
        )
        prompt = paragraphs(*parts, f"Question: {question.content}\nAnswer:")
        return self.ask(Request((Message("user", prompt),), stage="answer"))


def verbatim_query(declaration: Declaration, question: str) -> dict[str, Any]:
    """Return a query with the question itself in each text field."""
    values: dict[str, Any] = {}
    for field in declaration.query_fields:
        if kind_of(field.type) == "string":
            values[field.name] = question
        elif kind_of(field.type) == "array" and kind_of(_items(field.type)) == "string":
            values[field.name] = [question]
    return values


def _extraction(declaration: Declaration, field: Field, episode: Episode) -> Request:
    wanted = field.description or field.name.replace("_", " ")
    form = {"boolean": " (yes or no)", "integer": " (a number)", "number": " (a number)"}.get(kind_of(field.type), "")
    prompt = paragraphs(episode.text[:EXTRACT_CHARS], declaration.item_instruction, f"{wanted}{form}:")
    return Request((Message("user", prompt),), stage="extract", max_tokens=EXTRACT_TOKENS)


def _items(schema: dict[str, Any]) -> dict[str, Any]:
    return schema.get("items") or {}


def _can_fill(schema: dict[str, Any]) -> bool:
    kind = kind_of(_items(schema)) if kind_of(schema) == "array" else kind_of(schema)
    return kind not in ("object", "array")


def _empty(schema: dict[str, Any]) -> Any:
    return None if "null" in kinds_of(schema) else _EMPTY[kind_of(schema)]()


def _coerce(text: str, schema: dict[str, Any]) -> Any:
    match kind_of(schema):
        case "array":
            return [_coerce(part.strip(), _items(schema)) for part in re.split(r"[,;]\s|\n", text) if part.strip()]
        case "boolean":
            return text.lower().startswith(("yes", "true"))
        case "integer" | "number":
            return _number(text, schema)
        case _:
            return text


def _number(text: str, schema: dict[str, Any]) -> Any:
    found = _NUMBER.search(text)
    value = float(found[0].replace(",", "")) if found else math.nan
    if not math.isfinite(value):
        return _empty(schema)
    return round(value) if kind_of(schema) == "integer" else value
