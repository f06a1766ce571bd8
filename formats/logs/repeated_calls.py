"""Finds the calls of a trace that only repeat another: a wrapper around it, or a second tracer's record of it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from formats.logs.messages import decoded
from formats.logs.model import Call
from mstar_runtime.conversation import Turn


def distinct_calls(calls: Sequence[Call]) -> list[int]:
    """Return the positions of the calls to keep. Of two that say the same, the later is nearer to the model."""
    if len(calls) < 2:
        return list(range(len(calls)))
    kept = dict(enumerate(map(_Content, calls)))
    for number, content in list(kept.items()):
        if any(other is not content and content.is_within(other) for other in kept.values()):
            del kept[number]
    return list(kept)


class _Content:
    """What a call was sent and said, without the ids, names and spacing in which tracers differ."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.said = set(_pieces(call.reply)) - {"None"}  # a tracer may print that for a reply that has only calls

    @cached_property
    def sent(self) -> list[str]:
        turns = [turn for turn in self._call.sent if turn.role != "system"]
        if not any(turn.role == "user" for turn in turns):  # only what is new was sent, so ids tell results apart
            return [*_pieces(turns), *(turn.call_id for turn in turns if turn.call_id)]
        return list(_pieces(turns))

    @cached_property
    def _results(self) -> set[str]:
        """Return the tools' results, which each tracer words in its own way, if the rest identifies the call."""
        is_identified = self.said and any(turn.role == "user" for turn in self._call.sent)
        return set(_pieces(turn for turn in self._call.sent if turn.role == "tool")) if is_identified else set()

    def is_within(self, other: "_Content") -> bool:
        """Tell whether the other call was sent all that this one was and said all that it did."""
        if not self.said <= other.said:
            return False
        if any(other.sent.count(piece) != self.sent.count(piece) for piece in self.said):
            return False  # one was sent the reply of the other, and said it again
        asked = set(self.sent) - self._results - set(other.sent)
        return all(any(piece in text for text in other.sent) for piece in asked)


def _pieces(turns: Iterable[Turn]) -> Iterator[str]:
    for turn in turns:
        if turn.text:
            yield _canonical(turn.text)
        for call in turn.calls:
            yield call.name + _canonical(call.arguments or "{}")


def _canonical(text: str) -> str:
    value = decoded(text)
    written = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
    return "".join(written.split())
