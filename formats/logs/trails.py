"""Records where an episode's turns stood in their log, so that a later load knows them again.

A trail has a mark for each piece of the text. It holds no word of it, nor a hash, so there is nothing to mask.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from formats.tables.cells import text_of
from mstar_runtime.conversation import Turn, transcript

# A call's turns are its own, or history that it sent again. The mark is a capital where a request or a reply ended.
OWN, HISTORY = "o", "h"
THREAD = "thread"  # the session of an episode whose marks are the times of its messages
SPEAKER = re.compile(r"(?:[^\n]{1,200}? \()??(\w+)\)?: ")
_BREAK = re.compile(r"\n(?=(?:[^\n]{1,200} \()?\w+\)?: )")


@dataclass(frozen=True)
class Trail:
    session: str
    depth: int  # how many turns the first call sent, which orders calls that have the same time or none
    marks: tuple[str, ...]

    @classmethod
    def of(cls, session: str, depth: int, turns: Iterable[Turn], marks: Sequence[str]) -> "Trail":
        """Make a trail from a mark for each turn."""
        spread: list[str] = []
        for turn, mark in zip(turns, marks, strict=True):
            if "\n" in turn.text or "\r" in turn.text or turn.calls:
                spread += [mark.lower()] * (len(pieces_of(text_of(transcript([turn])))) - 1)
            spread.append(mark)
        return cls(session, depth, tuple(spread))

    @classmethod
    def parse(cls, stored: str) -> "Trail":
        session, depth, *marks = stored.split()
        return cls(session, int(depth), tuple(marks))

    def __str__(self) -> str:
        return " ".join([self.session, str(self.depth), *self.marks])


def pieces_of(text: str) -> list[str]:
    """Split an episode before each line that names a speaker, or looks as if it did."""
    return _BREAK.split(text)
