"""The sources that one memory may ask, each behind a door."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..chat import Message, Reply, Request
from ..door import Door

STAGE = "lookup"
CONCURRENCY = 4  # requests in flight to one source, in each process


@dataclass(frozen=True)
class Granted:
    doors: Mapping[str, Door] = field(default_factory=dict)
    period: Callable[[], int] = lambda: 0  # a result that was stored in another period is fetched anew

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self.doors))

    def lookup(self, source: str, query: str) -> Reply | None:
        if source not in self.doors:
            return None
        return self.doors[source].ask(Request((Message("user", query),), STAGE, repeat=self.period()))
