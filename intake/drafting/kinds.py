"""The kinds of question that a model drafts, and the reasons for which a try gives no draft."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from benchmarks.scorers.declining import UNANSWERABLE
from intake.drafting.drafts import FACT


@dataclass(frozen=True)
class Kind:
    label: str
    meaning: str  # as the checker is told it
    episodes: int = 1  # how many its quotes must come from
    dated: bool = False


CHANGE = "change"
KINDS = {
    FACT: Kind("A fact in one episode", "It asks for something that one episode states."),
    CHANGE: Kind(
        "What changed",
        "It asks for the present value of something that changed, and need not say that it changed. "
        "The old value is tagged as replaced, and the quotes must give the new one.",
        episodes=2,
    ),
    "across": Kind(
        "Across episodes",
        "Facts from at least two episodes are needed to produce the answer. If a single episode gives the whole "
        "answer, it is not of this kind, even where another repeats or confirms it.",
        episodes=2,
    ),
    "time": Kind(
        "About time",
        "It asks when, how long or in what order, and its answer may be worked out from the quotes' dates.",
        dated=True,
    ),
    UNANSWERABLE: Kind("Not in the history", "The history holds no answer to it.", episodes=0),
}
NEEDS = (
    "Questions about changes or across episodes need a scope with two episodes, and those about time need dates. "
    "Beside other kinds, at most one in five is unanswerable."
)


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
    WRONG_KIND = "it is not of the kind that was asked for"
    NO_MEMORY = "the model guesses its answer with no memory"
    SPARE = "it was a spare, and there were enough of its kind"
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
