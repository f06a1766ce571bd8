"""What a reflector is, and what it is given."""

from typing import Protocol

from evolution.reflectors.brief import Brief, Proposal
from mstar_runtime.chat import Tool, ToolCall


class Tools(Protocol):
    """None of them reaches a sealed or a confirmation case."""

    @property
    def offered(self) -> tuple[Tool, ...]: ...

    def use(self, call: ToolCall, key: str) -> str:
        """The result, or what was wrong with the call. The same key gives the same text."""

    def tuned(self, source: str) -> str:
        """With the best values of its constants, or as it is."""


class Reflector(Protocol):
    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal | None:
        """None where it has nothing left to try on this parent. A RequestFault discards the generation.

        Unavailable pauses the run, and the generation goes on after it.
        """
