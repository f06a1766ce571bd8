"""What a kind of outside memory provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from mstar_runtime.errors import Unavailable
from mstar_runtime.memory import MemorySystem, Models

Option = bool | int | str


@dataclass(frozen=True)
class Place:
    """Where one scope's memory is kept."""

    scope: str  # a name that Mstar made up, and that nothing has used
    options: Mapping[str, Option] = field(default_factory=dict)
    address: str = ""  # of a service
    token: str = field(default="", repr=False)
    hurried: bool = False  # a person is waiting, so an outage should be reported soon
    exists: bool = False  # for `delete`: it has just taken an episode, so "not found" is a failure


class NeverReached(Unavailable):
    """Nothing has got through to the memory, so it holds no scope to delete."""


class MemoryKind(ABC):
    title = "An outside memory"
    version = ""  # another one asks again in place of replaying stored recalls
    options: Mapping[str, Option] = {}  # each with its default
    variants: tuple[str, ...] = ("",)  # the options with which forms offer it
    metered = False  # all that it pays for goes through the models that `open` is given

    @abstractmethod
    def open(self, place: Place, models: Models) -> MemorySystem:
        """An empty memory."""

    @abstractmethod
    def delete(self, place: Place) -> None:
        """All that outlives `close`. It may be called twice, or by another process after a crash."""

    def unmet_need(self, options: Mapping[str, Option], *, builtin_reader: bool) -> str:
        """Why it cannot be scored here, with the remedy. Nothing, if it can."""
        return ""
