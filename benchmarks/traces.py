"""What happened to one case, from the episode to the score."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from benchmarks.scorers.base import Grade


@dataclass(frozen=True)
class EvidenceTrace:
    episode: str
    text: str
    time: str | None
    # These three are about its own words: a paraphrase is not found.
    stored: bool | None  # None where the memory could not be copied whole, and the copy lacks it
    retrieved: bool
    cut: bool  # `read` returned it, but beyond what the agent is shown
    item: dict[str, Any] | None = None
    error: str = ""  # from writing its episode
    calls: tuple[str, ...] = ()


@dataclass(frozen=True)
class Move:
    command: str
    observation: str


@dataclass(frozen=True)
class Trace:
    query: dict[str, Any] | None = None
    context: str = ""
    cut_text: str = ""  # the start of what `read` returned beyond the context
    cut_chars: int = 0
    evidence: tuple[EvidenceTrace, ...] = ()
    moves: tuple[Move, ...] = ()
    reason: str = ""
    grades: tuple[Grade, ...] = ()
    error: str = ""  # the program's own
    logs: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()  # keys of stored replies
    warnings: tuple[str, ...] = ()
    loss: str = ""  # why the case is not measured: a faults.Loss

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value or (name == "query" and value is not None)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        nested = {"evidence": EvidenceTrace, "moves": Move, "grades": Grade}
        lists = {name: tuple(stored.get(name, ())) for name in ("logs", "calls", "warnings")}
        parts = {name: tuple(kind(**each) for each in stored.get(name, ())) for name, kind in nested.items()}
        fields: dict[str, Any] = stored | lists | parts
        return cls(**fields)

    @property
    def all_calls(self) -> list[str]:
        return list(dict.fromkeys([*(key for evidence in self.evidence for key in evidence.calls), *self.calls]))
