"""Extracts each episode's item apart from its scope's process, so that neither waits for the other."""

from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from ...agent import Filled
from ...errors import RequestFault
from ...memory import Extracted
from ..records.scope_store import NotStored, Origin, ScopeStore
from ..store.events import Event
from .background import Background
from .program import ServedProgram


class Forgotten(Exception):
    """The episode left the journal while its extraction waited, so its text was not sent."""


class Extractor:
    def __init__(self, program: ServedProgram) -> None:
        self._program = program
        self._threads = Background(program.concurrency)
        self._running: dict[int, Future[Extracted]] = {}

    def start(self, event: Event) -> Future[Extracted]:
        """Return the future item, which raises Unavailable in an outage. A stored one waits for no other call."""
        if (running := self._running.get(event.seq)) and not running.done():
            return running
        future: Future[Extracted] = Future()
        if (stored := self.stored(event)) is not None:
            future.set_result(stored)
            return future
        future = self._running[event.seq] = self._threads.submit(partial(self._ask, event))
        future.add_done_callback(lambda _: self._running.pop(event.seq, None))
        return future

    def stored(self, event: Event) -> Extracted | None:
        """Return the episode's item, or its refusal, if that needs no call to a model."""
        store = self._store(event)
        store.stored_only = True
        with suppress(NotStored):
            return self._extract(event, store)
        refusal = store.noted(f"refused {event.seq}").get(self._program.key)
        return None if refusal is None else RequestFault(refusal)

    def abandon(self) -> None:
        """Leave the extractions that have not started to the next read."""
        for future in list(self._running.values()):
            future.cancel()

    def finish(self) -> None:
        """Start no more extractions, and wait for those under way, since their replies are paid for."""
        self.abandon()
        wait(list(self._running.values()))

    def _ask(self, event: Event) -> Extracted:
        if not self._program.journal.run("SELECT 1 FROM events WHERE seq = ?", event.seq):
            raise Forgotten
        store = self._store(event)
        try:
            return self._extract(event, store)
        except RequestFault as fault:
            store.note(f"refused {event.seq} {self._program.key}", str(fault))
            return fault

    def _extract(self, event: Event, store: ScopeStore) -> Filled:
        program = self._program
        return program.models(store).agent.extract(program.declaration, program.episode(event))

    def _store(self, event: Event) -> ScopeStore:
        return self._program.store(event.scope, Origin(writes=[event], extraction=True))
