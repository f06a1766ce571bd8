"""What a dataset already holds of one user's history, so that a log which begins mid-session does not repeat it."""

from collections.abc import Mapping
from functools import cached_property
from itertools import takewhile

from formats.logs.model import Turns
from formats.tables.cells import text_of
from mstar_runtime.conversation import transcript


class Held:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts  # by the episode's id

    def known(self, turns: Turns) -> int:
        """How many turns lead up to where one of the episodes ends."""
        if not self._texts:
            return 0
        said = (_squeezed(text_of(transcript([turn]))) for turn in turns)
        seen = enumerate(takewhile(self._lines.issuperset, said), 1)
        return max((count for count, lines in seen if self._ends.intersection(lines[-1:])), default=0)

    def text_for(self, key: str, whole: str, new: str) -> str:
        """`whole` has the turns that are `known`, and `new` has not. An episode that is held keeps its wording."""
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
    """A call's arguments are often spaced in one way in a reply, and in another when they are sent back."""
    return ["".join(line.split()) for line in text.split("\n")]
