"""Each call to a model repeats the conversation so far. This keeps each turn once."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from formats.logs.held import Held
from formats.logs.model import Call, Turns
from formats.tables.cells import text_of
from mstar_runtime.conversation import Turn

_Key = tuple[str, str, tuple[tuple[str, str], ...]]


@dataclass(frozen=True)
class New:
    to_the_log: Turns
    to_the_dataset: Turns


class History:
    """Of one user's session."""

    def __init__(self, held: Held | None = None) -> None:
        self.repeats = 0
        self._held = held or Held({})
        self._seen: set[_Key] = set()
        self._ends: set[_Key] = set()

    def new_in(self, calls: Iterable[Call]) -> New:
        """The calls are those of one trace, in order."""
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
        return New(tuple(new), tuple(turn for number, turn in enumerate(new) if number not in held))

    def _known(self, keys: list[_Key]) -> int:
        """How many turns lead up to where an earlier call ended. Two chats may open alike, and yet be two."""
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
    """Where a call sends only what is new, a result comes without the call that names its tool."""
    if turn.role == "tool" and not turn.name and earlier and len(earlier[-1].calls) == 1:
        return replace(turn, name=earlier[-1].calls[0].name)
    return turn
