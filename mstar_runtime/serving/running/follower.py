"""Does the work of a write or a forgetting after it has returned. Whatever is left undone here, the next read does."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial

from ...errors import ModelError, ProgramError
from ..failures import JournalError
from ..records.scope_store import EvictedReplies
from ..store.events import Event
from .background import Background, left_until
from .extraction import Extractor, Forgotten
from .live import Behind
from .program import ServedProgram
from .scopes import Scopes

logger = logging.getLogger("mstar")
WORTH_OPENING = 20  # writes, for which another scope may be closed
STALLED_SECONDS = 8.0
SAVE_SHARE, SAVE_FEWEST = 0.2, 200  # so that a process that is killed leaves little to replay


class Follower:
    def __init__(self, program: ServedProgram, extractor: Extractor, scopes: Scopes) -> None:
        self._program, self._extractor, self._scopes = program, extractor, scopes
        self._threads = Background(program.concurrency)
        self._waiting: dict[str, list[Event]] = {}  # has each scope that a thread is seeing to
        self._changed = threading.Condition()
        self._stopped = False

    def follow(self, events: Sequence[Event]) -> None:
        with self._changed:
            for event in events:
                if event.scope not in self._waiting:
                    self._waiting[event.scope] = []
                    self._threads.submit(partial(self._work, event.scope))
                self._waiting[event.scope].append(event)

    def rebuild(self, scope: str, evicted: EvictedReplies) -> None:
        """Rebuild a scope while its evicted replies are at hand, so that only those that saw the text are paid for."""
        if not evicted:
            return
        with self._changed:
            held = self._program.evicted
            evicted = held[scope] = held.get(scope, EvictedReplies()) | evicted
            self._threads.submit(partial(self._rebuild, scope, evicted))

    def stop(self, seconds: float | None) -> None:
        self.wait(seconds)
        self._stopped = True
        if self._waiting:
            logger.warning("Some writes are stored but not yet applied. The next read of their scope will do that.")
        self._extractor.abandon()

    def wait(self, seconds: float | None) -> None:
        """Wait until the work is done, or stalls, or has taken `seconds`."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            before, left = self._progress(), left_until(deadline)
            patience = STALLED_SECONDS if left is None else min(left, STALLED_SECONDS)
            with self._changed:
                done = self._changed.wait_for(lambda: not (self._waiting or self._program.evicted), patience)
            if done or left == 0 or self._progress() == before:
                return

    def _progress(self) -> tuple[int, int, int]:
        return self._program.calls, self._scopes.batches, len(self._waiting)

    def _work(self, scope: str) -> None:
        while events := self._take(scope):
            try:
                self._apply(scope, events)
            except (ModelError, ProgramError, JournalError, CancelledError) as error:
                if not self._stopped:
                    logger.warning("A write is stored, and the next read will try again to apply it: %s", error)
            except Exception:
                logger.exception("A write is stored, but could not be applied.")

    def _rebuild(self, scope: str, evicted: EvictedReplies) -> None:
        try:
            while not self._stopped and (unextracted := self._catch_up(scope)):
                with suppress(Forgotten):
                    self._extractor.start(unextracted).result()
        except (ModelError, ProgramError, JournalError, CancelledError) as error:
            if not self._stopped:
                logger.warning("The old text is gone, and the next read will rebuild its scope: %s", error)
        finally:
            with self._changed:
                if self._program.evicted.get(scope) is evicted:  # else a later forgetting has added to them
                    del self._program.evicted[scope]
                self._changed.notify_all()

    def _catch_up(self, scope: str) -> Event | None:
        """Apply a scope's events, and return the first whose extraction must be waited for."""
        with self._scopes.open(scope) as live:
            try:
                live.catch_up(time.monotonic())
            except Behind:
                return live.pending[0]
        return None

    def _take(self, scope: str) -> list[Event]:
        with self._changed:
            events = [] if self._stopped else self._waiting[scope]
            self._waiting[scope] = []
            if not events:
                del self._waiting[scope]
                self._changed.notify_all()
            return events

    def _apply(self, scope: str, events: Sequence[Event]) -> None:
        if self._program.extracts:
            for future in [self._extractor.start(event) for event in events]:
                with suppress(Forgotten):
                    future.result()
        if self._scopes.at_hand(scope) or len(events) >= WORTH_OPENING:
            with self._scopes.open(scope) as live, suppress(Behind):
                live.catch_up(time.monotonic())  # a reader must not find the scope held by a wait for the model
                live.save(SAVE_SHARE, SAVE_FEWEST)
