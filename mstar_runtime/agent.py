"""The task agent. It never changes, so a better score means a better memory.

Each stage's prompt holds only that stage's part of the program, so an untouched stage repeats its requests exactly.
"""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from .calls.structured import parse_fields, schema_of
from .chat import Message, Reply, Request, Tool
from .contract import Declaration, Episode, Field
from .door import Door
from .system_prompt import filled
from .templates import template_in
from .text import shorten

EARLIER_TURNS, TURN_CHARS = 10, 1_500  # what the query step sees of a conversation

Filled = tuple[dict[str, Any], tuple[str, ...]]  # a dataclass's values, and the keys of the replies behind them
_prompt = partial(template_in, Path(__file__).parent / "prompts")


class Agent(Protocol):
    context_chars: int

    def extract(self, declaration: Declaration, episode: Episode) -> Filled: ...

    def query(self, declaration: Declaration, question: str, earlier: Sequence[Message] = ()) -> Filled: ...

    def prompt(self, declaration: Declaration, context: str) -> str:
        """What `answer` is told beside the conversation."""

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
        prompt = _prompt("extract").substitute(
            instruction=declaration.item_instruction,
            fields=_describe(declaration.item_fields),
            attributes=_attributes(episode),
            text=episode.text,
        )
        return self._fill("extract", "KnowledgeItem", declaration.item_fields, prompt)

    def query(self, declaration: Declaration, question: str, earlier: Sequence[Message] = ()) -> Filled:
        prompt = _prompt("query").substitute(
            instruction=declaration.query_instruction,
            fields=_describe(declaration.query_fields),
            earlier=_conversation(earlier),
            question=question,
        )
        return self._fill("query", "Query", declaration.query_fields, prompt)

    def prompt(self, declaration: Declaration, context: str) -> str:
        if self._system_prompt:
            return filled(self._system_prompt, declaration, context)
        prompt = _prompt("answer").substitute(
            always_on=declaration.always_on, context=context, instruction=declaration.response_instruction
        )
        return prompt.strip()

    def answer(
        self, declaration: Declaration, messages: tuple[Message, ...], context: str, tools: tuple[Tool, ...] = ()
    ) -> Reply:
        system = [self.prompt(declaration, context), *(each.content for each in messages if each.role == "system")]
        turns = (message for message in messages if message.role != "system")  # some servers allow only one
        return self._door.ask(Request((Message("system", "\n\n".join(system)), *turns), stage="answer", tools=tools))

    def _fill(self, stage: str, title: str, fields: Sequence[Field], prompt: str) -> Filled:
        if not fields:
            return {}, ()
        request = Request((Message("user", prompt),), stage=stage, schema=schema_of(title, fields))
        values, reply = self._door.ask_for(request, lambda text: parse_fields(text, fields))
        return values, (reply.key,)


class SplitAgent:
    """One model extracts and writes queries, and another answers."""

    def __init__(self, keeper: Agent, answerer: Agent) -> None:
        self._keeper, self._answerer = keeper, answerer
        self.context_chars = answerer.context_chars

    def extract(self, declaration: Declaration, episode: Episode) -> Filled:
        return self._keeper.extract(declaration, episode)

    def query(self, declaration: Declaration, question: str, earlier: Sequence[Message] = ()) -> Filled:
        return self._keeper.query(declaration, question, earlier)

    def prompt(self, declaration: Declaration, context: str) -> str:
        return self._answerer.prompt(declaration, context)

    def answer(
        self, declaration: Declaration, messages: tuple[Message, ...], context: str, tools: tuple[Tool, ...] = ()
    ) -> Reply:
        return self._answerer.answer(declaration, messages, context, tools)


def _conversation(earlier: Sequence[Message]) -> str:
    turns = [_turn(message) for message in earlier if message.role != "system"][-EARLIER_TURNS:]
    return _prompt("earlier").substitute(turns="\n".join(turns)) + "\n" if turns else ""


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
