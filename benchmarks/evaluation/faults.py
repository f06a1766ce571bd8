"""Decides whose fault a failure is.

A failure of the program's own scores 0, or makes it invalid if it ends a step. A case that a model's failure touched
is *lost*: it is left out of the score that is shown, and `claims` sees to it that it helps no one. An outage, or an
error in Mstar, is neither: it ends the step, which is tried again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from benchmarks.scorers.matching import split_words
from formats.records import CaseRecord
from mstar_runtime.contract import Outcome, Refusal, Store
from mstar_runtime.conversation import body_of
from mstar_runtime.errors import ProgramError, RequestFault, SandboxUnavailable, TooLong
from mstar_runtime.memory import Memory, Recall, Written

MOST_LOST_EPISODES = 0.5  # of a scope; with more, none of its cases is measured
MOST_UNTRACEABLE_EPISODES = 0.1  # likewise, for the cases whose evidence is not known


class Loss(StrEnum):
    """Why a case was lost. The first five are the kinds of RequestFault."""

    FILTERED = "filtered"
    CUT = "cut"
    UNREADABLE = "unreadable"
    TOO_LONG = "too_long"
    REJECTED = "rejected"
    JUDGE = "judge"
    EPISODES = "episodes"
    OUTSIDE = "outside"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Loss.FILTERED: "the provider's content filter refused",
    Loss.CUT: "the model's reply ran past its output limit",
    Loss.UNREADABLE: "the model's reply could not be read",
    Loss.TOO_LONG: "the case was too long for the model",
    Loss.REJECTED: "the provider rejected the request",
    Loss.JUDGE: "the judge gave no verdict",
    Loss.EPISODES: "a model call failed while the memory was written",
    Loss.OUTSIDE: "the outside memory failed",
    Loss.UNKNOWN: "a model call failed",
}


@dataclass(frozen=True)
class Lost:
    kind: Loss
    reason: str  # it may quote the provider


@dataclass(frozen=True)
class Failed:
    """A case that failed by the program's own fault."""

    reason: str
    error: str


def in_read(outcome: Outcome) -> Lost | Failed | None:
    if refusal := _blameless(outcome):
        return Lost(Loss(refusal.kind), refusal.words)
    return Failed("The program failed in `read`.", outcome.error) if outcome.error else None


def in_answer(fault: RequestFault, memory: Memory, case: CaseRecord, recall: Recall) -> Lost | Failed:
    """Blame a failed answer. Too long a prompt is the program's fault if it wrote most; outside memories are exempt."""
    declared = memory.declaration
    programs_share = len(recall.context) + len(declared.always_on) + len(declared.response_instruction)
    cases_share = sum(len(body_of(message)) for message in case.conversation) + sum(len(repr(t)) for t in case.tools)
    if isinstance(fault, TooLong) and memory.is_program and programs_share > cases_share + len(memory.system_prompt):
        return Failed("The program made the prompt too long.", str(fault))
    return Lost(Loss(fault.kind), str(fault))


def in_judging(fault: RequestFault) -> Lost:
    return Lost(Loss.JUDGE, f"The judge gave no verdict. {fault}")


def snapshot_of(memory: Memory) -> list[Store] | None:
    """Copy the memory's stores, or return None. The copy is Mstar's idea, so its failure is not the program's."""
    try:
        return memory.snapshot()
    except (ProgramError, SandboxUnavailable):
        return None


def has_score(measured: int, cases: int) -> bool:
    return measured > 0 and 2 * measured >= cases


class LostEpisodes:
    """The episodes of one memory on which a model failed, and the cases that are lost with them."""

    def __init__(self, written: Sequence[Written], consolidations: Sequence[Outcome] = ()) -> None:
        self._written = [each.episode for each in written]
        self._refused = {each.episode.id: found for each in written if (found := _blameless(each.outcome))}
        self._upkeep = next(filter(None, map(_blameless, consolidations)), None)

    def __len__(self) -> int:
        return len(self._refused)

    def loss_of(self, case: CaseRecord, recall: Recall, retrieved: Callable[[str], bool]) -> Lost | None:
        """Say why the case is lost, if it is. `retrieved` tells whether `read` found an episode's evidence anyway."""
        if self._upkeep:
            return Lost(Loss.EPISODES, f"A model call failed in `consolidate`. {self._upkeep.words}")
        if not self._refused:
            return None
        seen = [e for e in self._written if not (case.time and e.instant and e.instant >= case.time)]
        refused = [self._refused[episode.id] for episode in seen if episode.id in self._refused]
        needed = [span.episode for span in case.evidence] or [e.id for e in seen if _has_answer(case, e.text)]
        if len(refused) > len(seen) * (MOST_LOST_EPISODES if needed else MOST_UNTRACEABLE_EPISODES):
            return _in_writes(refused[0], "The model", f"on {len(refused)} of {len(seen)} episodes")
        for episode in needed:
            found = retrieved(episode) if case.evidence else _has_answer(case, recall.outcome.text)
            if episode in self._refused and not found:
                return _in_writes(self._refused[episode], "A model call", "while its evidence was written")
        return None


def _in_writes(refusal: Refusal, who: str, when: str) -> Lost:
    if refusal.kind == Loss.OUTSIDE:
        return Lost(Loss.OUTSIDE, f"The outside memory failed {when}. {refusal.words}")
    return Lost(Loss.EPISODES, f"{who} failed {when}. {refusal.words}")


def _blameless(outcome: Outcome) -> Refusal | None:
    """Return the first refusal that is not the program's fault, as too long a prompt of its own would be."""
    return next((each for each in outcome.refusals if not (each.own_prompt and each.kind == TooLong.kind)), None)


def _has_answer(case: CaseRecord, text: str) -> bool:
    words = f" {' '.join(split_words(text))} "
    return any(f" {' '.join(wanted)} " in words for answer in case.answers if (wanted := split_words(answer)))
