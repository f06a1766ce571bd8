"""Keeps each turn of a log once, though each call to a model repeats the conversation so far."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from formats.logs.model import Call, Turns
from formats.tables.cells import text_of
from mstar_runtime.conversation import Turn, transcript

_Key = tuple[str, str, tuple[tuple[str, str], ...]]


class HeldEpisodes:
    """What a dataset has of one user's history, so that a log which begins mid-session does not repeat it."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts  # by the episode's id

    def known(self, turns: Turns) -> int:
        """Count the turns that lead up to where one of the episodes ends."""
        if not self._texts:
            return 0
        said = (_squeezed(text_of(transcript([turn]))) for turn in turns)
        seen = enumerate(takewhile(self._lines.issuperset, said), 1)
        return max((count for count, lines in seen if self._ends.intersection(lines[-1:])), default=0)

    def text_for(self, key: str, whole: str, new: str) -> str:
        """Choose between `whole`, which has the known turns, and `new`. An episode that is held keeps its wording."""
        own = self._texts.get(key)
        if own and (own.endswith("\n" + whole) or whole.endswith("\n" + own)):
            return own
        return whole if whole in self._wordings else new

    @cached_property
    def _wordings(self) -> set[str]:
        return set(self._texts.values())

    @cached_property
    def _lines(self) -> set[str]:
        return {line for text in self._texts.values() for line in _squeezed(text)}

    @cached_property
    def _ends(self) -> set[str]:
        return {line for text in self._texts.values() for line in _squeezed(text.rpartition("\n")[2])}


def _squeezed(text: str) -> list[str]:
    """Split text into lines with no spaces, since a call's arguments are often respaced when they are sent back."""
    return ["".join(line.split()) for line in text.split("\n")]


@dataclass(frozen=True)
class NewTurns:
    to_the_log: Turns
    to_the_dataset: Turns


class SessionHistory:
    """The turns seen so far in one user's session."""

    def __init__(self, held: HeldEpisodes | None = None) -> None:
        self.repeats = 0
        self._held = held or HeldEpisodes({})
        self._seen: set[_Key] = set()
        self._ends: set[_Key] = set()

    def new_in(self, calls: Iterable[Call]) -> NewTurns:
        """Return the turns that were not seen before, given one trace's calls in order."""
        new: list[Turn] = []
        kept, held = set[_Key](), set[int]()
        for call in dict.fromkeys(calls):
            sent, reply = spoken(call.sent), spoken(call.reply)
            keys = [_key(turn) for turn in (*sent, *reply)]
            asks_anew = bool(sent) and sent[-1].role == "user" and keys[len(sent) - 1] not in kept
            known = self._known(keys[: len(sent) - asks_anew])
            self.repeats += known
            if not known:
                held.update(range(len(new), len(new) + self._held.known(sent[:-1])))
            for turn in (*sent[known:], *reply):
                new.append(_named(turn, new))
            kept.update(keys[known:])
            self._seen.update(keys)
            self._ends.update([*keys[len(sent) - 1 : len(sent)], *keys[-1:]])
        return NewTurns(tuple(new), tuple(turn for number, turn in enumerate(new) if number not in held))

    def _known(self, keys: list[_Key]) -> int:
        """Count the turns that lead up to where an earlier call ended. Two chats may open alike, and yet be two."""
        seen = enumerate(takewhile(self._seen.__contains__, keys), 1)
        return max((count for count, key in seen if key in self._ends), default=0)


def spoken(turns: Turns) -> Turns:
    return tuple(turn for turn in turns if turn.role != "system")


def _key(turn: Turn) -> _Key:
    return turn.role, text_of(turn.text), tuple((call.name, _canonical(call.arguments)) for call in turn.calls)


def _canonical(arguments: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments), sort_keys=True)
    return arguments


def _named(turn: Turn, earlier: list[Turn]) -> Turn:
    """Name a tool's result after the call before it. A request that sends only what is new leaves that call out."""
    if turn.role == "tool" and not turn.name and earlier and len(earlier[-1].calls) == 1:
        return replace(turn, name=earlier[-1].calls[0].name)
    return turn
