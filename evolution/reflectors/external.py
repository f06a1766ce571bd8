"""The reflector that is a person, or their own assistant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evolution.reflectors.base import Tools
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.model import read_proposal


def read_leniently(text: str) -> Proposal:
    """Parse a reply, or take it whole as the patch, so that applying it says what is wrong."""
    try:
        return read_proposal(text)
    except ValueError:
        return Proposal("", "", text)


@dataclass(frozen=True)
class ExternalReflector:
    """A reflector whose answer was written elsewhere, from the same brief. A field overrides what the text says."""

    text: str
    title: str = ""
    diagnosis: str = ""
    parent: str = ""
    lessons: Sequence[str] = ()
    unlearned: Sequence[str] = ()

    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal:
        proposal = read_leniently(self.text)
        return replace(
            proposal,
            title=self.title or proposal.title or "External patch",
            diagnosis=self.diagnosis or proposal.diagnosis,
            parent=self.parent or proposal.parent,
            lessons=tuple(self.lessons) or proposal.lessons,
            unlearned=tuple(self.unlearned) or proposal.unlearned,
        )
