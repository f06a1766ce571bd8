"""What a reflector is."""

from typing import Protocol

from evolution.reflectors.brief import Brief, Proposal


class Reflector(Protocol):
    def propose(self, brief: Brief) -> Proposal | None:
        """None where it has nothing left to try on this parent. A RequestFault discards the generation."""
