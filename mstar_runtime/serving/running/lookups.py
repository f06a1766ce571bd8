"""A served memory's sources, and how long a recall may use what they said."""

import hashlib
import logging
import os
import time
from collections.abc import Callable

from ...analysis import sources_asked
from ...calls.call_store import CallStore
from ...calls.throttle import Throttle
from ...door import Door
from ...sources import addresses
from ...sources.fetching import Fetcher
from ...sources.granted import CONCURRENCY, Granted

logger = logging.getLogger("mstar")
MAX_AGE = 3_600  # seconds


class Lookups:
    def __init__(self, program: str, patience: float) -> None:
        named, asked = addresses.from_environment(), sources_asked(program)
        if asked and not named:
            logger.warning("This program looks things up, but MSTAR_SOURCES names no source.")
        elif missing := asked - {"", *named}:
            logger.warning("This program asks the source %s, which MSTAR_SOURCES does not name.", min(missing))
        self.names = sorted(named) if asked else []  # those that shape the memory
        # The address is no part of a key, so a journal still rebuilds after a source has moved.
        self._sources = [(Fetcher(name, f"source {name}", url), Throttle(CONCURRENCY)) for name, url in named.items()]
        self._patience, self._age = patience, _max_age()
        self._addresses = sorted(named.items())

    def period(self) -> int:
        """A number for the present one. It ends when its results are too old, and when a source moves."""
        start = int(time.time()) // self._age * self._age if self._age else time.time_ns()
        return int(hashlib.sha256(repr([start, self._addresses]).encode()).hexdigest()[:13], 16)

    def behind(self, store: CallStore, period: Callable[[], int]) -> Granted:
        doors = {each.name: Door(each, store, throttle, self._patience) for each, throttle in self._sources}
        return Granted(doors, period)


def _max_age() -> int:
    given = os.environ.get("MSTAR_LOOKUP_SECONDS", "").strip() or str(MAX_AGE)
    if not given.isdecimal():
        raise addresses.BadSource(f"MSTAR_LOOKUP_SECONDS must be a whole number of 0 or more, not {given[:60]!r}.")
    return int(given)
