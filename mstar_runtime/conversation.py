"""Reads chat messages as turns, for datasets and served memories alike, and writes turns as text."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from .chat import Message, ToolCall
from .message_shapes import (
    LeftOut,
    Piece,
    Result,
    is_item,
    pieces_in,
    pieces_of,
    results_of,
    role_of,
    string,
    unwrapped,
)
from .tool_history import NO_RESULT, paired

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Turn:
    role: str  # system, user, assistant or tool, or whatever else the log calls it
    text: str = ""
    name: str = ""  # the speaker's, or the tool's whose result this is
    calls: tuple[ToolCall, ...] = ()
    call_id: str = field(default="", compare=False)  # of the call whose result this is

    @property
    def speaker(self) -> str:
        return f"{self.name} ({self.role})" if self.name else self.role

    @property
    def body(self) -> str:
        """Return the text, then each call on a line of its own."""
        calls = (f"[calls {call.name} {call.arguments}".rstrip() + "]" for call in self.calls)
        return "\n".join(filter(None, [self.text, *calls]))


def turns_of(messages: Iterable[Mapping[str, Any]], left_out: list[LeftOut] | None = None) -> tuple[Turn, ...]:
    """Return the turns that have text or calls, or raise ValueError for a malformed message.

    A tool's result is a turn of its own. Media, reasoning and what cannot be read are added to `left_out`.
    Without that list, a message of which nothing can be read is refused, and an unread part is logged.
    """
    return tuple(turn for turn in every_turn(messages, left_out) if turn.text or turn.calls)


def every_turn(messages: Iterable[Mapping[str, Any]], left_out: list[LeftOut] | None = None) -> Iterator[Turn]:
    """Yield the same turns as `turns_of`, and also the tool results that are empty."""
    calls: list[ToolCall] = []
    for message in messages:
        if not isinstance(message, Mapping):
            raise ValueError('a message must be an object like {"role": "user", "content": "..."}')
        skipped = [] if left_out is None else left_out
        turns = list(_turns(unwrapped(message), calls, skipped))
        if left_out is None and any(each.kind == "unread" for each in skipped):
            if not turns:
                raise ValueError('a message has no text that can be read. Put its text under "content"')
            logger.warning("Left out a part of a message, since it is neither text, a tool's call nor a result.")
        yield from turns


def chat_of(turns: Iterable[Turn]) -> tuple[Message, ...]:
    """Return the turns as messages for a model, with each tool call followed by its result."""
    return paired(map(_message_of, turns))


def body_of(message: Message) -> str:
    return Turn(message.role, message.content, calls=message.tool_calls).body


def as_text(messages: Iterable[Message]) -> Iterator[Message]:
    """Yield the messages with their calls and results as plain text, the form that a served memory gets."""
    tool_names: dict[str, str] = {}
    for message in messages:
        tool_names |= {call.id: call.name for call in message.tool_calls}
        if not message.tool_call_id:
            yield Message(message.role, body_of(message))
        elif message.content not in ("", NO_RESULT):
            result = Turn("tool", message.content, tool_names.get(message.tool_call_id, ""))
            yield Message("assistant", transcript([result]))


def _message_of(turn: Turn) -> Message:
    if turn.role == "tool":
        return Message("tool", turn.text, tool_call_id=turn.call_id)
    return Message(turn.role, f"{turn.name}: {turn.text}" if turn.name and turn.text else turn.text, turn.calls)


def transcript(turns: Iterable[Turn]) -> str:
    """Return the turns as "speaker: text" lines, without system turns, which are no part of what happened."""
    return "\n".join(f"{turn.speaker}: {turn.body}" for turn in turns if turn.role != "system")


def _turns(message: Mapping[str, Any], calls: list[ToolCall], left_out: list[LeftOut]) -> Iterator[Turn]:
    """Yield a message as turns, split at each tool result, and add its calls to the earlier `calls`."""
    role, name, pieces = _read(message, calls, left_out)
    for are_results, grouped in groupby(pieces, lambda piece: isinstance(piece, Result)):
        group = list(grouped)
        if are_results:
            yield from (_result_turn(piece, calls) for piece in group if isinstance(piece, Result))
        else:
            made = tuple(piece for piece in group if isinstance(piece, ToolCall))
            calls += made
            yield Turn(role, "\n".join(piece for piece in group if isinstance(piece, str)), name, made)


def _read(message: Mapping[str, Any], calls: list[ToolCall], left_out: list[LeftOut]) -> tuple[str, str, list[Piece]]:
    """Return a message's role, its speaker's name and what it holds."""
    role = role_of(message)
    if role == "tool":
        return role, "", results_of(message, left_out)
    if not role and is_item(message):
        return "assistant", "", list(filter(None, pieces_in(message, left_out)))
    if not role and not message.get("parts"):  # Gemini's parts need no role
        raise ValueError("a message has no role")
    if role not in ("user", "assistant", "system") and any(call.name == role for call in calls):
        return "tool", "", results_of({**message, "name": role}, left_out)  # a tracer put the tool's name as the role
    return role.lower() or "user", string(message.get("name")), pieces_of(message, left_out)


def _result_turn(result: Result, calls: list[ToolCall]) -> Turn:
    name = result.name or next((call.name for call in reversed(calls) if call.id == result.call_id), "")
    return Turn("tool", result.text, name, call_id=result.call_id)
