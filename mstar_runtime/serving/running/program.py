"""A served program, with its models and its journal: what all its scopes share within one process."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from ...agent import Agent
from ...analysis import read_may_change_the_memory, uses_item, uses_query, uses_vectors
from ...calls.call_store import CallStore
from ...calls.throttle import Throttle
from ...chat import BUILTIN, Embedder, Request
from ...contract import CEILING, Declaration, Episode, Limits, on_clock
from ...door import Door
from ...local.lazy import Lazy
from ...memory import Memory, Models
from .. import models as serving_models
from ..journal import Journal
from ..store.events import Event
from ..store.scope_store import Origin, ScopeStore
from .lookups import Lookups

PATIENCE = 10.0  # seconds of failures; nothing is lost by giving up, since the next read tries again


class _ThreadsStore(threading.local):
    """Stands for the store that the calling thread has chosen."""

    chosen: object = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.chosen, name)


class _JournalDoor(Door):
    """Keeps using a reply that was stored under an earlier wording of its prompt, since a memory rests on it."""

    def key_of(self, request: Request) -> str:
        if request.formerly:
            former = super().key_of(replace(request, messages=request.formerly))
            if cast(ScopeStore, self.store).has(former):
                return former
        return super().key_of(request)


class Program:
    def __init__(
        self,
        source: str,
        scored: dict[str, Any],
        journal: Journal,
        choice: serving_models.Choice,
        patience: float = PATIENCE,
    ) -> None:
        self.source, self.journal = source, journal
        self.model = serving_models.Agent(choice, scored)
        choice = choice.keeping(journal.fact("embedder"), scored)
        self.embedder_name = choice.embedder_name(scored)
        self.concurrency = int(os.environ.get("MSTAR_CONCURRENCY") or 16)
        self.extracts, self.uses_vectors = uses_item(source), uses_vectors(source)
        self._embedder = serving_models.embedder_for(choice, scored, patience)
        self._reranker = serving_models.reranker_for(choice, scored)
        self._throttle, self._patience = Throttle(self.concurrency), patience
        self._ceiling = Limits(**vars(CEILING) | scored.get("limits", {}))
        self._uses_query = uses_query(source)
        self._own_clocks = bool(scored.get("own_clocks"))
        self._system_prompt, self._answered_apart = scored.get("system_prompt", ""), bool(scored.get("answerer"))
        self.read_may_keep = read_may_change_the_memory(source)
        self.lookups = Lookups(source, scored.get("sources") if choice.sources is None else choice.sources, patience)
        self._store = _ThreadsStore()
        self._models = self._behind(cast(CallStore, self._store), self._embedder)
        self._front = Lazy(self._declared)
        shaping = [source, self.uses_vectors and self.embedder_name, self.model.name == BUILTIN, vars(self._ceiling)]
        shaping += ["own clocks"] * self._own_clocks + self.lookups.names
        self.key = hashlib.sha256(json.dumps(shaping).encode()).hexdigest()[:16]  # all that shapes a scope's state

    @property
    def front(self) -> Memory:
        """An empty memory with no process, for what needs only the declaration: prompts and answers."""
        return self._front.get()

    @property
    def declaration(self) -> Declaration:
        return self.front.declaration

    @property
    def writes_queries(self) -> bool:
        return self._uses_query and not self.declaration.verbatim_query

    @property
    def calls(self) -> int:
        """Those that the chat model has answered."""
        return self._throttle.successes

    def shown(self, time: datetime | None, utc_offset: int) -> datetime | None:
        """On the speaker's clock, if the program was scored so, and otherwise in UTC."""
        return on_clock(time, utc_offset * self._own_clocks)

    def episode(self, event: Event) -> Episode:
        return replace(event.episode, time=self.shown(event.time, event.body.get("utc_offset", 0)))

    def store(self, scope: str, origin: Origin | None = None) -> ScopeStore:
        store = ScopeStore(self.journal, scope, self._embedder, self.embedder_name)
        store.origin = origin or Origin()
        return store

    @contextmanager
    def agent(self, store: object) -> Iterator[Agent]:
        """This thread's calls, `front`'s among them, are kept in the call store."""
        self._store.chosen = store
        try:
            yield self._models.agent
        finally:
            self._store.chosen = None

    def open(self, store: ScopeStore, wrap: Callable[[Agent], Agent]) -> Memory:
        models = self._behind(store, store, lambda: store.origin.period)
        return Memory(self.source, replace(models, agent=wrap(models.agent)), self._ceiling)

    def _behind(self, calls: CallStore, embedder: Embedder, period: Callable[[], int] = lambda: 0) -> Models:
        door = _JournalDoor(self.model, calls, self._throttle, self._patience)
        builtin = self.model.name == BUILTIN
        models = Models.behind(
            door,
            embedder,
            builtin=builtin,
            concurrency=self.concurrency,
            reranker=self._reranker,
            answerer=door if self._answered_apart else None,
            system_prompt=self._system_prompt,
        )
        return replace(models, sources=self.lookups.behind(calls, period))

    def _declared(self) -> Memory:
        with Memory(self.source, self._models, self._ceiling) as memory:
            return memory
