"""Defines what a kind of outside memory provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from mstar_runtime.errors import Unavailable
from mstar_runtime.memory import MemorySystem, Models

Option = bool | int | str


@dataclass(frozen=True)
class Built:
    """Something that is slow to make from episodes, such as an adapter."""

    content: bytes
    seconds: float  # that it took


class Host:
    """Storage and progress reports for a slow memory. This base class keeps nothing, for where no dataset is scored."""

    def load(self, name: str) -> Built | None:
        return None

    def save(self, name: str, built: Built) -> None:
        """Keep what was built. `name` must stand for all that it was made from."""

    def report(self, doing: str) -> None:
        """Show these words until the next ones. Raise when the work is no longer wanted."""


@runtime_checkable
class Settling(Protocol):
    """A memory that does the work of several writes at once."""

    def settle(self) -> float:
        """Do the work that the writes left, and return its seconds. A recall must do it too, if it is due."""


@dataclass(frozen=True)
class Place:
    """Where one scope's memory is kept."""

    scope: str  # a name that Mstar made up, and that nothing has used
    options: Mapping[str, Option] = field(default_factory=dict)
    address: str = ""  # of a service
    token: str = field(default="", repr=False)
    hurried: bool = False  # a person is waiting, so an outage should be reported soon
    exists: bool = False  # for `delete`: it has taken an episode, so "not found" is a failure
    host: Host = field(default_factory=Host, compare=False, repr=False)


class NeverReached(Unavailable):
    """Nothing has got through to the memory, so it holds no scope to delete."""


class MemoryKind(ABC):
    title = "An outside memory"
    options: Mapping[str, Option] = {}  # each with its default
    variants: tuple[str, ...] = ("",)  # the options with which forms offer it
    metered = False  # all that it pays for goes through the models that `open` is given
    computes = False  # its main cost is this machine's time, so that is shown

    @abstractmethod
    def open(self, place: Place, models: Models) -> MemorySystem:
        """Return an empty memory."""

    @abstractmethod
    def delete(self, place: Place) -> None:
        """Delete all that outlives `close`. This may be called twice, or by another process after a crash."""

    def unmet_need(self, options: Mapping[str, Option], *, builtin_reader: bool) -> str:
        """Say why the memory cannot be scored here, with the remedy, or return nothing if it can."""
        return ""

    def source(self, options: Mapping[str, Option]) -> str | None:
        """Return the program that makes all its model calls: empty if there are none, and None if it makes its own."""
        return None

    def download(self, options: Mapping[str, Option]) -> str:
        """Name what the server must download before it can be scored, if anything. Only an admin may start that."""
        return ""

    def check(self, options: Mapping[str, Option]) -> None:  # noqa: B027 - most have nothing to check
        """Raise `Unavailable` for what would fail later. Before a run, a `metered` kind is checked, and not tried."""
