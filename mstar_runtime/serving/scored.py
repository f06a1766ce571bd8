"""The models and limits that a program was scored with. A bundle, a published version and a package each hold one."""

from dataclasses import dataclass, field
from typing import Any, Literal

Askable = Literal["read_chars", "write_calls", "read_calls", "consolidate_calls"]


@dataclass(frozen=True)
class ScoredWith:
    """Holds names only: no address and no key."""

    agent: str | None = None  # None is the built-in reader
    options: dict[str, Any] = field(default_factory=dict)  # the agent's
    embedder: str | None = None
    limits: dict[Askable, int] = field(default_factory=dict)
    own_clocks: bool = False  # its dataset showed each speaker's clock, not UTC
    answerer: str | None = None  # where the agent did not write the answers
    system_prompt: str = ""  # empty is ours
    sources: list[str] | None = None  # granted, and asked by its code; None if it asks none, or none were recorded
