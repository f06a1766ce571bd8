"""What a dataset took from a store, and what that store has forgotten. It holds hashes, and no text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.data.production.stores import Event, Store
from benchmarks.formats.ids import fingerprint
from benchmarks.models import Source
from teams.models import Team


def mark(*parts: str) -> str:
    return fingerprint(*parts)[:20]


class Entry(NamedTuple):
    """One text of one episode. An update in the store makes another."""

    name: str  # of its scope and id in the store
    text: str
    here: str  # of its scope, id and text in the dataset
    own: bool  # False where files had brought the same episode first


@dataclass
class Register:
    episodes: dict[int, Entry]  # by the number of the store's event
    recalls: dict[str, tuple[str, int]]  # by id: its scope, and the last event that it saw
    forgotten: dict[str, int]  # an episode's name: its events before this one are forgotten
    cleared: dict[str, int]  # a scope: its recalls before this event are forgotten

    @classmethod
    def of(cls, source: Source | None) -> "Register":
        stored = source.register if source else {}
        return cls(
            {int(seq): Entry(*entry) for seq, entry in stored.get("episodes", {}).items()},
            {key: (scope, head) for key, (scope, head) in stored.get("recalls", {}).items()},
            dict(stored.get("forgotten", {})),
            dict(stored.get("cleared", {})),
        )

    def save_in(self, source: Source) -> None:
        source.register, source.revision = vars(self), source.revision + 1
        source.save()

    def learn(self, store: Store, recorded: bool) -> None:
        """Format 1 kept no record of a forgetting, so there it shows only as an episode that is gone."""
        for event in _forgettings(store):
            scope = mark(event.scope)
            self.cleared[scope] = max(self.cleared.get(scope, 0), event.seq)
            for name in _named(event):
                self.forgotten[name] = max(self.forgotten.get(name, 0), event.seq)
        if not recorded:
            present = {event.seq for event in store.events}
            present |= {event.body["seq"] for event in store.events if event.body.get("what") == "version"}
            for seq, entry in self.episodes.items():
                if seq <= store.last and seq not in present:
                    self.forgotten[entry.name] = max(self.forgotten.get(entry.name, 0), seq + 1)

    def has_forgotten(self, name: str, seq: int) -> bool:
        return seq < self.forgotten.get(name, 0)

    def has_cleared(self, scope: str, head: int) -> bool:
        """Any question may have quoted an episode, so all that were asked before a forgetting go with it."""
        return head < self.cleared.get(scope, 0)

    def due_episodes(self) -> dict[int, Entry]:
        return {seq: entry for seq, entry in self.episodes.items() if self.has_forgotten(entry.name, seq)}

    def due_recalls(self) -> set[str]:
        return {key for key, asked in self.recalls.items() if self.has_cleared(*asked)}


def sources_of(store: Store, team: Team) -> list[Source]:
    """One for each dataset that has taken from this store, or from a copy of it."""
    sources = Source.objects.filter(team=team).select_related("dataset").order_by("pk")
    return [source for source in sources if _is_of(source, store)]


def _is_of(source: Source, store: Store) -> bool:
    """A copy that has gone its own way is another store, though it has the same identity."""
    if source.identity and store.identity and source.identity != store.identity:
        return False
    register = Register.of(source)
    shared = [(event, register.episodes[event.seq]) for event in store.events if event.seq in register.episodes]
    if any((mark(e.scope, e.episode), mark(e.body.get("text", ""))) != entry[:2] for e, entry in shared):
        return False
    if shared or (source.identity and store.identity):
        return True
    if store.place and source.place:
        return store.place == source.place
    names = {entry.name for entry in register.episodes.values()} | register.forgotten.keys()
    return not source.identity and any(name in names for event in _forgettings(store) for name in _named(event))


def _forgettings(store: Store) -> Iterator[Event]:
    return (event for event in store.events if event.kind == "forget" and event.body["what"] != "version")


def _named(event: Event) -> Iterator[str]:
    return (mark(event.scope, episode) for episode in event.body["episodes"])
