"""What an environment is."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from formats.records import CaseRecord


@dataclass(frozen=True)
class State:
    observation: str
    commands: tuple[str, ...] = ()  # those that are admissible now; none where any text is
    won: bool = False
    over: bool = False


class Game(Protocol):
    def start(self) -> State: ...

    def step(self, command: str) -> State: ...


class Environment(Protocol):
    @property
    def max_steps(self) -> int: ...

    def open(self, case: CaseRecord) -> AbstractContextManager[Game]:
        """Open the case's game. Many threads call this, and the same commands must give the same observations."""
