"""Extracts each episode's item apart from its scope's process, so that neither waits for the other."""

from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from ...agent import Filled
from ...chat import Reply, Request
from ...errors import RequestFault
from ..store.events import Event
from ..store.scope_store import Origin, ScopeStore
from .background import Background
from .program import Program


class Forgotten(Exception):
    """The episode left the journal while its extraction waited, so its text was not sent."""


class _NotStored(Exception):
    pass


class _StoredOnly:
    def __init__(self, store: ScopeStore) -> None:
        self.namespace, self.has, self._store = store.namespace, store.has, store

    def find(self, key: str, request: Request) -> Reply:
        if reply := self._store.find(key, request):
            return reply
        raise _NotStored


Extracted = Filled | RequestFault


class Extractor:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._threads = Background(program.concurrency)
        self._running: dict[int, Future[Extracted]] = {}

    def start(self, scope: str, event: Event) -> Future[Extracted]:
        """What is stored does not queue behind calls that hang. The future raises Unavailable in an outage."""
        if (running := self._running.get(event.seq)) and not running.done():
            return running
        future: Future[Extracted] = Future()
        if (stored := self.stored(scope, event)) is not None:
            future.set_result(stored)
            return future
        future = self._running[event.seq] = self._threads.submit(partial(self._ask, scope, event))
        future.add_done_callback(lambda _: self._running.pop(event.seq, None))
        return future

    def stored(self, scope: str, event: Event) -> Extracted | None:
        store, declaration = self._store(scope, event), self._program.declaration
        with suppress(_NotStored), self._program.agent(_StoredOnly(store)) as agent:
            return agent.extract(declaration, self._program.episode(event))
        refusal = store.noted(f"refused {event.seq}").get(self._program.key)
        return None if refusal is None else RequestFault(refusal)

    def abandon(self) -> None:
        """Whatever has not started is left to the next read."""
        for future in list(self._running.values()):
            future.cancel()

    def _ask(self, scope: str, event: Event) -> Extracted:
        if not self._program.journal.run("SELECT 1 FROM events WHERE seq = ?", event.seq):
            raise Forgotten
        store, declaration = self._store(scope, event), self._program.declaration
        try:
            with self._program.agent(store) as agent:
                return agent.extract(declaration, self._program.episode(event))
        except RequestFault as fault:
            store.note(f"refused {event.seq} {self._program.key}", str(fault))
            return fault

    def _store(self, scope: str, event: Event) -> ScopeStore:
        return self._program.store(scope, Origin(writes=[event], extraction=True))
