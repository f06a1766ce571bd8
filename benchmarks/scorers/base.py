"""What a scorer is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from formats.records import CaseRecord
from mstar_runtime.chat import ToolCall
from mstar_runtime.door import Door


@dataclass(frozen=True)
class Grade:
    """A judge's finding on one criterion."""

    criterion: str
    weight: float
    met: float  # 0 to 1
    reason: str = ""


@dataclass(frozen=True)
class Score:
    value: float  # at most 1. Only a rubric's can fall below 0; a mean is clipped to 0..1.
    reason: str  # one plain sentence
    grades: tuple[Grade, ...] = ()
    calls: tuple[str, ...] = ()  # keys of the judge's replies


class Scorer(Protocol):
    @property
    def label(self) -> str:
        """Return a short name for pages, such as "token F1"."""

    @property
    def description(self) -> str:
        """Say how answers are scored, in a sentence or two that a reflector can act on."""

    def judge_calls(self, case: CaseRecord) -> int:
        """Return the most calls that `score` makes for this case."""

    def score(self, case: CaseRecord, answer: str, judge: Door | None) -> Score:
        """Score the answer. A RequestFault from the judge's door leaves the case not measured."""


@runtime_checkable
class CallScorer(Protocol):
    """A scorer that tells a tool call from words. Any other is given the call as a transcript shows it."""

    def score_calls(self, case: CaseRecord, calls: Sequence[ToolCall]) -> Score:
        """Score a reply that calls a tool, in place of `score`."""
