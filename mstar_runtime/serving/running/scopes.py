"""The scopes that are open in this process. Each is a process, so the least recently used are saved and closed."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..failures import JournalError
from .background import left_until
from .extraction import Extractor
from .live import WORTH_SAVING, LiveScope
from .program import ServedProgram


@dataclass
class _Slot:
    live: LiveScope
    lock: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0

    @property
    def empty(self) -> bool:
        return not (self.live.progress.applied or self.live.pending)


class Scopes:
    """Keeps up to `room` scopes open, and more only while they are in use. An empty one takes no room."""

    def __init__(self, program: ServedProgram, extractor: Extractor, room: int) -> None:
        self._program, self._extractor, self._room = program, extractor, max(1, room)
        self._slots: OrderedDict[tuple[str, bool], _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def batches(self) -> int:
        """Count the batches that the open scopes have applied."""
        with self._lock:
            return sum(slot.live.batches for slot in self._slots.values())

    def at_hand(self, scope: str) -> bool:
        """Say whether a scope can be used without closing another."""
        return (scope, False) in self._slots or len(self._slots) < self._room

    @contextmanager
    def open(self, scope: str, hidden_from: str | None = None, deadline: float | None = None) -> Iterator[LiveScope]:
        """Lend a scope to this thread alone. Raise TimeoutError if others still have it at the deadline."""
        key, seconds = (scope, hidden_from is not None), left_until(deadline)
        with self._lock:
            if not self._room:
                raise JournalError("This memory is closed.")
            slot = self._slots.get(key) or _Slot(LiveScope(self._program, self._extractor, scope))
            self._slots[key] = slot
            self._slots.move_to_end(key)
            slot.users += 1
        try:
            if not slot.lock.acquire(timeout=-1 if seconds is None else seconds):
                raise TimeoutError
            try:
                slot.live.hide_from(hidden_from)
                yield slot.live
            finally:
                slot.lock.release()
        finally:
            with self._lock:
                slot.users -= 1
            self._make_room()

    def discard(self, scope: str, *, only_past: bool = False) -> None:
        """Close a scope without saving it. One that is in use follows the journal at its next use."""
        keys = [(scope, True)] if only_past else [(scope, True), (scope, False)]
        with self._lock:
            idle = [self._slots.pop(key) for key in keys if key in self._slots and not self._slots[key].users]
        for slot in idle:
            slot.live.close()

    def close(self) -> None:
        """Save and close every scope. One that is in use is closed by its last user."""
        with self._lock:
            self._room = 0
        self._make_room()

    def _make_room(self) -> None:
        with self._lock:
            empty = [key for key, slot in self._slots.items() if slot.empty]
            excess = max(0, len(self._slots) - len(empty) - self._room)
            idle = [key for key, slot in self._slots.items() if not (slot.users or key in empty)]
            unwanted = [key for key in empty if not self._slots[key].users]
            closing = [self._slots.pop(key).live for key in [*unwanted, *idle[:excess]]]
        for live in closing:
            live.save(WORTH_SAVING)
            live.close()
