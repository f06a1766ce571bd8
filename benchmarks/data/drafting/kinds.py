"""The kinds of question that a model drafts, and the reasons for which a try gives no draft."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from benchmarks.data.drafting.drafts import FACT
from benchmarks.scorers.declining import UNANSWERABLE


@dataclass(frozen=True)
class Kind:
    label: str
    episodes: int = 1  # how many its quotes must come from
    dated: bool = False


KINDS = {
    FACT: Kind("A fact in one episode"),
    "change": Kind("What changed", episodes=2),
    "across": Kind("Across episodes", episodes=2),
    "time": Kind("About time", dated=True),
    UNANSWERABLE: Kind("Not in the history", episodes=0),
}
NEEDS = "Questions about changes or across episodes need a scope with two episodes, and those about time need dates."


class Reason(StrEnum):
    NOTHING = "the model found nothing to ask"
    NO_REPLY = "the model's reply was refused or unreadable"
    MISQUOTED = "a quote is not in the history"
    ONE_EPISODE = "its quotes come from one episode only"
    DUPLICATE = "it repeats another question"
    UNSUPPORTED = "its quotes do not prove its answer"
    CONTRADICTED = "another episode gives a different answer"
    ANSWERABLE = "it has an answer after all"
    UNCLEAR = "its question is unclear, or gives the answer away"
    NO_MEMORY = "the model answers it with no memory"
    GONE = "its episode was removed"

    @property
    def code(self) -> str:
        return self.name.lower()


class Dropped(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def in_words(dropped: Mapping[str, int]) -> str:
    reasons = "; ".join(f"{each} ({dropped[each.code]:,})" for each in Reason if each.code in dropped)
    return f"Dropped {sum(dropped.values()):,}: {reasons}." if dropped else ""
