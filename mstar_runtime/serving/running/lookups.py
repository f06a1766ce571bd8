"""A served memory's sources, and how long a recall may use what they said."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence

from ...analysis import may_ask, sources_asked
from ...calls.call_store import CallStore
from ...calls.throttle import Throttle
from ...door import Door
from ...sources import addresses
from ...sources.fetching import Fetcher
from ...sources.granted import CONCURRENCY, Granted

MAX_AGE = 3_600  # seconds


class Lookups:
    def __init__(self, program: str, granted: Sequence[str] | None, known: dict[str, str], patience: float) -> None:
        named = _addresses(program, granted, known)
        self.names = sorted(named)  # they shape the memory
        # The address is no part of a key, so a journal still rebuilds after a source has moved.
        self._sources = [(Fetcher(name, f"source {name}", url), Throttle(CONCURRENCY)) for name, url in named.items()]
        self._patience, self._age = patience, _max_age()
        self._addresses = sorted(named.items())

    def period(self) -> int:
        """Return a number for the present period, which ends when its results are too old, or a source moves."""
        start = int(time.time()) // self._age * self._age if self._age else time.time_ns()
        return int(hashlib.sha256(repr([start, self._addresses]).encode()).hexdigest()[:13], 16)

    def behind(self, store: CallStore, period: Callable[[], int]) -> Granted:
        doors = {each.name: Door(each, store, throttle, self._patience) for each, throttle in self._sources}
        return Granted(doors, period)


def _addresses(program: str, granted: Sequence[str] | None, known: dict[str, str]) -> dict[str, str]:
    """Return the address of each granted source that the program asks. `granted` is None where no one has said."""
    if isinstance(granted, str):
        raise addresses.BadSource(f"`sources` is a list of names, such as [{granted[:60]!r}].")
    if granted is None and known and sources_asked(program):
        raise addresses.BadSource(
            "This program looks things up, and there is no record of the sources that it was scored with. "
            f"Name those that may see your users' text with --source or `sources`: {', '.join(known)}."
        )
    if missing := [name for name in granted or () if name not in known]:
        raise addresses.BadSource(
            f"This program needs the source {missing[0]!r}, which MSTAR_SOURCES does not name. Add its address there."
        )
    return {name: known[name] for name in granted or () if may_ask(program, name)}


def _max_age() -> int:
    given = os.environ.get("MSTAR_LOOKUP_SECONDS", "").strip() or str(MAX_AGE)
    if not given.isdecimal():
        raise addresses.BadSource(f"MSTAR_LOOKUP_SECONDS must be a whole number of 0 or more, not {given[:60]!r}.")
    return int(given)
