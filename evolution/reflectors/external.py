"""The reflector that is a person, or their own assistant."""

from dataclasses import dataclass, replace

from evolution.reflectors.brief import Brief, Proposal
from evolution.reflectors.model import read_proposal


@dataclass(frozen=True)
class ExternalReflector:
    """Its answer was written elsewhere, from the same brief."""

    text: str
    title: str = ""

    def propose(self, brief: Brief) -> Proposal:
        try:
            proposal = read_proposal(self.text)
        except ValueError:
            proposal = Proposal("", "", self.text)  # applying it then says what is wrong
        return replace(proposal, title=self.title or proposal.title or "External patch")
