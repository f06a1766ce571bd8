"""Reads of one scope's running memory. One thread uses it at a time."""

from dataclasses import dataclass, replace
from datetime import datetime

from ...agent import Filled
from ...memory import Recall
from ..inputs import Question
from ..records.scope_store import Origin
from ..store.events import forgotten_since
from .replay import WORTH_SAVING, Behind, Replay

__all__ = ["WORTH_SAVING", "Asking", "Behind", "LiveScope", "WrongView"]


@dataclass(frozen=True)
class Asking:
    scope: str
    question: Question
    head: int  # the scope's last event as the read began
    hidden_from: str | None
    expires: int


class WrongView(Exception):
    """An episode that the read's `now` must hide was written after the read began."""


class LiveScope(Replay):
    def settle(self, deadline: float | None = None) -> None:
        """Catch up, and consolidate as a read would."""
        self.catch_up(deadline)
        if self._would_consolidate and not self._hidden_from:
            self.catch_up(deadline, self._journal.append(self._scope, "consolidate", {}))

    def recall(self, asking: Asking, query: Filled | None, deadline: float | None) -> Recall:
        """Catch up and read. Without a `query`, search with the question itself.

        A stateful read is journaled, unless something was forgotten after it was asked.
        """
        self.settle(deadline)
        if self._program.declaration.stateful_read and not self._hidden_from:
            self._check_view(asking)
            read = asking.question.to_json() | {"verbatim": query is None}
            if self._program.lookups.names:
                read["period"] = self._program.lookups.period()
            seq = self._journal.append_read(self._scope, read, asking.head)
            if recall := self.catch_up(deadline, seq):
                return recall
        return self.peek(asking, query)

    @property
    def changes_on_reading(self) -> bool:
        return self._program.declaration.stateful_read or self._would_consolidate

    def peek(self, asking: Asking, query: Filled | None) -> Recall:
        """Read the memory as it stands, and journal nothing."""
        self._check_view(asking)
        if self._program.read_may_keep:
            self.save(WORTH_SAVING)
            if not self._memory:  # saving failed, and closed it
                self.settle()
            self._tainted = True
        question = asking.question
        now = self._program.shown(question.now, question.utc_offset)
        expires = 0 if forgotten_since(self._journal.run, self._scope, asking.head) else asking.expires
        self._diverged |= self.changes_on_reading
        self.store.origin = Origin(self.progress.head, expires, period=self._program.lookups.period())
        queries = [query] if query else []
        clock = self._last_time() if self._any_order and not now else now
        with self._guarded():
            [recall] = self._running.recall([question.text], clock, [question.earlier], queries, verbatim=not query)
        return replace(recall, now=now)

    def _last_time(self) -> datetime | None:
        """Return the `toolkit.now` of a memory that had been written in order."""
        if self._clock[0] != self.progress.head:
            events = self._journal.last_dated(self._scope, self.progress.head, len(self._left_out) + 1)
            times = (self._program.episode(event).time for event in events if self._is_for_writing(event))
            self._clock = self.progress.head, next(times, None)
        return self._clock[1]

    @property
    def _would_consolidate(self) -> bool:
        return self.progress.unconsolidated and self._program.declaration.consolidates

    def _check_view(self, asking: Asking) -> None:
        if self._journal.first_hidden(self._scope, asking.question.now) != self._hidden_from:
            raise WrongView
