"""Cuts turns out of the history that a call sent again, and moves the evidence that rests on the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from formats.logs.history import key_of
from formats.logs.trails import HISTORY, Trail, pieces_of
from formats.records import CaseRecord, EpisodeRecord, Span


def history_in(episode: EpisodeRecord, *, guess: bool = False) -> frozenset[int]:
    """Return the numbers of the pieces that are history. With no trail, `guess` takes all before the last question."""
    if not (episode.trail or guess):
        return frozenset()
    pieces = pieces_of(episode.text)
    if episode.trail and len(marks := Trail.parse(episode.trail).marks) == len(pieces):
        return frozenset(number for number, mark in enumerate(marks) if mark.lower() == HISTORY)
    questions = (number for number, piece in enumerate(pieces) if key_of(piece).startswith("user:"))
    return frozenset(range(max(questions, default=0)))


@dataclass(frozen=True)
class Cut:
    episode: EpisodeRecord
    gone: frozenset[int]  # the numbers of its pieces

    @cached_property
    def rest(self) -> EpisodeRecord:
        text = "\n".join(piece for number, piece in enumerate(pieces_of(self.episode.text)) if number not in self.gone)
        if not self.episode.trail:
            return replace(self.episode, text=text)
        trail = Trail.parse(self.episode.trail)
        marks = tuple(mark for number, mark in enumerate(trail.marks) if number not in self.gone)
        return replace(self.episode, text=text, trail=str(replace(trail, marks=marks)))

    def moved(self, span: Span) -> Span | None:
        """Return where a span is in the rest, or None if it loses any of its words."""
        start = shift = 0
        for number, piece in enumerate(pieces_of(self.episode.text)):
            if number in self.gone and start < span.end:
                if span.start < start + len(piece):
                    return None
                shift += len(piece) + 1
            start += len(piece) + 1
        return replace(span, start=max(span.start - shift, 0), end=span.end - shift)


def case_after(case: CaseRecord, cuts: Mapping[tuple[str, str], Cut]) -> CaseRecord | None:
    """Move a case's evidence, given the cuts by scope and id. Return None if it cites words that were cut."""
    spans = [cut.moved(span) if (cut := cuts.get((case.scope, span.episode))) else span for span in case.evidence]
    return None if None in spans else replace(case, evidence=tuple(filter(None, spans)))
