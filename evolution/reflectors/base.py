"""What a reflector is, and what it is given."""

from typing import Protocol

from evolution.reflectors.brief import Brief, Proposal
from mstar_runtime.chat import Tool, ToolCall


class Tools(Protocol):
    """What a reflector may call before it proposes. No tool reaches a sealed or a confirmation case."""

    @property
    def offered(self) -> tuple[Tool, ...]: ...

    def use(self, call: ToolCall, key: str) -> str:
        """Return the tool's result, or what was wrong with the call. The same key gives the same text."""


class Reflector(Protocol):
    def propose(self, brief: Brief, tools: Tools | None = None) -> Proposal | None:
        """Return a patch for the brief's parent, or None if nothing is left to try on it.

        Raise RequestFault to discard the generation. Raise Unavailable to pause the run, after which the generation
        goes on.
        """
