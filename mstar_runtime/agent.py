"""The task agent. It never changes, so a better score means a better memory.

Each stage's prompt holds only that stage's part of the program, so an untouched stage repeats its requests exactly.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from .calls.structured import parse_fields, schema_of
from .chat import Message, Reply, Request, Tool
from .contract import Declaration, Episode, Field
from .door import Door
from .system_prompt import filled
from .templates import escape_tags, template_in
from .text import shorten

EARLIER_TURNS, TURN_CHARS = 10, 1_500  # what the query step sees of a conversation
_QUERY_TAGS = ("conversation", "request")

Filled = tuple[dict[str, Any], tuple[str, ...]]  # a dataclass's values, and the keys of the replies behind them
_prompt = partial(template_in, Path(__file__).parent / "prompts")


class Agent(Protocol):
    context_chars: int

    def extract(self, declaration: Declaration, episode: Episode) -> Filled: ...

    def query(
        self, declaration: Declaration, question: str, earlier: Sequence[Message] = (), now: datetime | None = None
    ) -> Filled: ...

    def answer(
        self, declaration: Declaration, messages: tuple[Message, ...], context: str, tools: tuple[Tool, ...] = ()
    ) -> Reply: ...


class ChatAgent:
    """The agent on any model that can write JSON."""

    context_chars = sys.maxsize

    def __init__(self, door: Door, system_prompt: str = "") -> None:
        self._door = door
        self._system_prompt = system_prompt

    def extract(self, declaration: Declaration, episode: Episode) -> Filled:
        fields, attributes = declaration.item_fields, _attributes(episode)
        word = partial(
            _prompt("extract").substitute, instruction=declaration.item_instruction, fields=_describe(fields)
        )
        prompt = word(
            date=_date("extract_date", episode.time),
            attributes=escape_tags(attributes, "episode"),
            text=escape_tags(episode.text, "episode"),
        )
        formerly = word(date="", attributes=attributes, text=episode.text)
        return self._fill("extract", "KnowledgeItem", fields, prompt, formerly)

    def query(
        self, declaration: Declaration, question: str, earlier: Sequence[Message] = (), now: datetime | None = None
    ) -> Filled:
        fields, turns = declaration.query_fields, _last_turns(earlier)
        word = partial(_prompt("query").substitute, instruction=declaration.query_instruction, fields=_describe(fields))
        prompt = word(
            date=_date("query_date", now),
            earlier=_conversation(escape_tags(turns, *_QUERY_TAGS)),
            question=escape_tags(question, *_QUERY_TAGS),
        )
        formerly = word(date="", earlier=_conversation(turns), question=question)
        return self._fill("query", "Query", fields, prompt, formerly)

    def answer(
        self, declaration: Declaration, messages: tuple[Message, ...], context: str, tools: tuple[Tool, ...] = ()
    ) -> Reply:
        prompt = filled(self._system_prompt, declaration, context)
        system = [prompt, *(each.content for each in messages if each.role == "system")]
        turns = (message for message in messages if message.role != "system")  # some servers allow only one
        return self._door.ask(Request((Message("system", "\n\n".join(system)), *turns), stage="answer", tools=tools))

    def _fill(self, stage: str, title: str, fields: Sequence[Field], prompt: str, formerly: str) -> Filled:
        if not fields:
            return {}, ()
        request = Request((Message("user", prompt),), stage=stage, schema=schema_of(title, fields))
        if formerly != prompt:
            request = replace(request, formerly=(Message("user", formerly),))
        values, reply = self._door.ask_for(request, lambda text: parse_fields(text, fields))
        return values, (reply.key,)


class SplitAgent:
    """One model extracts and writes queries, and another answers."""

    def __init__(self, keeper: Agent, answerer: Agent) -> None:
        self._keeper, self._answerer = keeper, answerer
        self.context_chars = answerer.context_chars

    def extract(self, declaration: Declaration, episode: Episode) -> Filled:
        return self._keeper.extract(declaration, episode)

    def query(
        self, declaration: Declaration, question: str, earlier: Sequence[Message] = (), now: datetime | None = None
    ) -> Filled:
        return self._keeper.query(declaration, question, earlier, now)

    def answer(
        self, declaration: Declaration, messages: tuple[Message, ...], context: str, tools: tuple[Tool, ...] = ()
    ) -> Reply:
        return self._answerer.answer(declaration, messages, context, tools)


def _date(name: str, time: datetime | None) -> str:
    """Return the paragraph that gives the date, or nothing where there is none."""
    return _prompt(name).substitute(date=f"{time:%A} {time.day} {time:%B %Y}") + "\n" if time else ""


def _last_turns(earlier: Sequence[Message]) -> str:
    turns = [_turn(message) for message in earlier if message.role != "system"]
    return "\n".join(turns[-EARLIER_TURNS:])


def _conversation(turns: str) -> str:
    return _prompt("earlier").substitute(turns=turns) + "\n" if turns else ""


def _turn(message: Message) -> str:
    said = [message.content, *(f"{call.name}({call.arguments})" for call in message.tool_calls)]
    return f"{message.role}: {shorten(' '.join(filter(None, said)), TURN_CHARS)}"


def _describe(fields: Sequence[Field]) -> str:
    return "\n".join(f"- {field.name} ({_type_name(field.type)}): {field.description}".rstrip(": ") for field in fields)


def _type_name(schema: dict[str, Any]) -> str:
    kinds = schema.get("type", "any")
    names = [kinds] if isinstance(kinds, str) else kinds
    return " or ".join(f"array of {_type_name(schema.get('items', {}))}" if name == "array" else name for name in names)


def _attributes(episode: Episode) -> str:
    time = f' time="{episode.time.isoformat(" ", "minutes").removesuffix(" 00:00")}"' if episode.time else ""
    return time + (f' outcome="{episode.outcome}"' if episode.outcome else "")
