"""Keeps each turn of a log once, though each call to a model repeats the conversation so far."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from formats.logs.model import Call, Turns
from formats.logs.trails import HISTORY, OWN, SPEAKER
from formats.tables.cells import text_of
from mstar_runtime.conversation import Turn

_Key = tuple[str, str, tuple[tuple[str, str], ...]]
_CALL = re.compile(r"(\[calls \S+ )(.*)\]$", re.MULTILINE)


@dataclass(frozen=True)
class NewTurns:
    to_the_log: Turns
    marks: tuple[str, ...]  # one for each; see formats.logs.trails


class SessionHistory:
    """The turns seen so far in one user's session."""

    def __init__(self) -> None:
        self.repeats = 0
        self._seen: set[_Key] = set()
        self._ends: set[_Key] = set()

    def new_in(self, calls: Iterable[Call]) -> NewTurns:
        """Return the turns that were not seen before, given one trace's calls in order."""
        new: list[Turn] = []
        kept, held, marks = set[_Key](), Counter[_Key](), list[str]()
        for call in dict.fromkeys(calls):
            sent, reply = spoken(call.sent), spoken(call.reply)
            keys = [_key(turn) for turn in (*sent, *reply)]
            asks_anew = bool(sent) and sent[-1].role == "user"
            if asks_anew and (question := keys[len(sent) - 1]) in kept:  # it was sent again, or else said again
                follows_a_reply = len(sent) > 1 and sent[-2].role == "assistant"
                asks_anew = follows_a_reply and keys.count(question) > held[question]
            held |= Counter(keys)
            known = self._known(keys[: len(sent) - asks_anew])
            self.repeats += known
            for number, turn in enumerate((*sent[known:], *reply), known + 1):
                new.append(_named(turn, new))
                mark = HISTORY if number <= len(sent) - asks_anew else OWN
                marks.append(mark.upper() if number in (len(sent), len(keys)) else mark)
            kept.update(keys[known:])
            self._seen.update(keys)
            self._ends.update([*keys[len(sent) - 1 : len(sent)], *keys[-1:]])
        return NewTurns(tuple(new), tuple(marks))

    def _known(self, keys: list[_Key]) -> int:
        """Count the turns that lead up to where an earlier call ended. Two chats may open alike, and yet be two."""
        seen = enumerate(takewhile(self._seen.__contains__, keys), 1)
        return max((count for count, key in seen if key in self._ends), default=0)


def spoken(turns: Turns) -> Turns:
    return tuple(turn for turn in turns if turn.role != "system")


def _key(turn: Turn) -> _Key:
    return turn.role, text_of(turn.text), tuple((call.name, canonical(call.arguments)) for call in turn.calls)


def key_of(piece: str) -> str:
    """Reduce a piece of an episode to its role and words. A call's arguments are often respelt when sent back."""
    if speaker := SPEAKER.match(piece):
        piece = f"{speaker[1]}: {piece[speaker.end() :]}"
    return _CALL.sub(lambda call: f"{call[1]}{canonical(call[2])}]", piece).strip()


def canonical(arguments: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments), sort_keys=True)
    return arguments


def _named(turn: Turn, earlier: list[Turn]) -> Turn:
    """Name a tool's result after the call before it. A request that sends only what is new leaves that call out."""
    if turn.role == "tool" and not turn.name and earlier and len(earlier[-1].calls) == 1:
        return replace(turn, name=earlier[-1].calls[0].name)
    return turn
