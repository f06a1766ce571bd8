"""The reflector that is a person, or their own assistant."""

from dataclasses import dataclass, replace

from evolution.reflectors.base import Tools
from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.model import read_proposal


@dataclass(frozen=True)
class ExternalReflector:
    """A reflector whose answer was written elsewhere, from the same brief."""

    text: str
    title: str = ""
    diagnosis: str = ""

    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal:
        try:
            proposal = read_proposal(self.text)
        except ValueError:
            proposal = Proposal("", "", self.text)  # applying it then says what is wrong
        return replace(
            proposal,
            title=self.title or proposal.title or "External patch",
            diagnosis=self.diagnosis or proposal.diagnosis,
        )
