"""Slow reads on two cores. A sandbox runs one read at a time, so half of them go to a second copy of the memory."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

from ..chat import Message
from ..contract import Outcome
from .host import Sandbox

PROBES, FEWEST_READS = 3, 20
START_SECONDS = 0.5
MOST_CHANGES = 5_000  # that are kept for making a copy

Change = Callable[[Sandbox], Outcome]  # a write or a consolidation


class Twins:
    """A read that is not stateful gives the same in either copy, so the split never changes a result."""

    def __init__(self, launch: Callable[[], Sandbox], *, alone: bool = False) -> None:
        self._launch, self.first = launch, launch()
        self._alone = alone or self.first.declaration.stateful_read or (os.cpu_count() or 1) < 2
        self._changes: list[Change] = []
        self._build_seconds = START_SECONDS

    def stay_alone(self) -> None:
        self._alone, self._changes = True, []

    def change(self, change: Change) -> Outcome:
        if self._alone or len(self._changes) >= MOST_CHANGES:
            self.stay_alone()
            return change(self.first)
        before, outcome = self.first.seconds, change(self.first)
        self._changes.append(change)
        # A call that failed would be sent again, and the copy could then hold something else.
        self._build_seconds += float("inf") if outcome.refusals else self.first.seconds - before
        return outcome

    def read(
        self, queries: Sequence[dict[str, Any] | None], now: datetime | None, conversations: Sequence[Sequence[Message]]
    ) -> list[Outcome]:
        def part(sandbox: Sandbox, start: int, stop: int | None = None) -> list[Outcome]:
            return sandbox.read(queries[start:stop], now, conversations[start:stop])

        if len(queries) < FEWEST_READS or self._alone:
            return part(self.first, 0)
        before, probed = self.first.seconds, part(self.first, 0, PROBES)
        if (self.first.seconds - before) / PROBES * len(queries) < 4 * self._build_seconds:
            return probed + part(self.first, PROBES)
        middle = (PROBES + len(queries) + 1) // 2
        with ThreadPoolExecutor(1, thread_name_prefix="twin") as pool:
            later = pool.submit(self._in_a_copy, lambda copy: part(copy, middle))
            return probed + part(self.first, PROBES, middle) + later.result()

    def _in_a_copy(self, read: Callable[[Sandbox], list[Outcome]]) -> list[Outcome]:
        with self._launch() as copy:
            for change in self._changes:
                change(copy)
            return read(copy)
