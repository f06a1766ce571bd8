"""Records which of a store's episodes a dataset took, as hashes and with no text."""

from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.data.forgotten import mark
from benchmarks.models import Source
from intake.production.stores import Store
from teams.models import Team


class Entry(NamedTuple):
    """One text of one episode. An update in the store makes another."""

    name: str  # of its scope and id in the store
    text: str
    here: str  # of its scope, id and text in the dataset
    own: bool  # False where files had brought the same episode first


def entries_of(source: Source | None) -> dict[int, Entry]:
    """Return what was taken, by the number of the store's event."""
    stored = source.register.get("episodes", {}) if source else {}
    return {int(seq): Entry(*entry) for seq, entry in stored.items()}


def successors(sources: Iterable[Source]) -> dict[str, str]:
    """Map the `here` of each text that an update has replaced to the `here` of the newest text."""
    replaced: dict[str, str] = {}
    for source in sources:
        entries = [entry for _, entry in sorted(entries_of(source).items())]
        newest = {entry.name: entry.here for entry in entries}
        replaced |= {entry.here: newest[entry.name] for entry in entries if entry.here != newest[entry.name]}
    return replaced


def sources_of(store: Store, team: Team) -> list[Source]:
    """Return one for each dataset that has taken from this store, or from a copy of it."""
    return [source for source in Source.objects.filter(team=team).order_by("pk") if _is_of(source, store)]


def _is_of(source: Source, store: Store) -> bool:
    """Tell whether a source is this store. A copy that has gone its own way is another, despite its identity."""
    if source.identity and store.identity and source.identity != store.identity:
        return False
    entries = entries_of(source)
    shared = [(event, entries[event.seq]) for event in store.events if event.seq in entries]
    if any((mark(e.scope, e.episode), mark(e.body.get("text", ""))) != entry[:2] for e, entry in shared):
        return False
    return bool(shared or (source.identity and store.identity) or (store.place and store.place == source.place))
