"""A served program, with its models and its journal: what all its scopes share within one process."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ...analysis import read_may_change_the_memory, uses_item, uses_query, uses_vectors
from ...calls.call_store import CallStore
from ...calls.throttle import Throttle
from ...chat import BUILTIN, Backend, Request
from ...contract import CEILING, Declaration, Episode, on_clock
from ...door import Door
from ...errors import ProgramError
from ...local.lazy import Lazy
from ...local.word_vectors import LEXICONS
from ...memory import Memory, Models, Recall, prompt_of
from ...sandbox.host import Sandbox
from .. import models as serving_models
from ..journal import Journal
from ..records.scope_store import EvictedReplies, Origin, ScopeStore
from ..scored import ScoredWith
from ..store.events import Event
from .lookups import Lookups

PATIENCE = 10.0  # seconds of failures; nothing is lost by giving up, since the next read tries again


class _JournalDoor(Door):
    """Keeps using a reply that was stored under an earlier wording of its prompt, since a memory rests on it."""

    def __init__(
        self, backend: Backend, replies: ScopeStore, metered: CallStore, throttle: Throttle, patience: float
    ) -> None:
        super().__init__(backend, metered, throttle, patience)
        self._replies = replies

    def key_of(self, request: Request) -> str:
        if request.formerly:
            former = super().key_of(replace(request, messages=request.formerly))
            if self._replies.has(former):
                return former
        return super().key_of(request)


class ServedProgram:
    def __init__(
        self,
        source: str,
        scored: ScoredWith,
        journal: Journal,
        choice: serving_models.Choice,
        patience: float = PATIENCE,
    ) -> None:
        self.source, self.journal, self._scored = source, journal, scored
        self.model = serving_models.AgentBackend(choice, scored)
        self._choice = choice = choice.keeping(journal.fact("embedder"), scored)
        self.embedder_name = choice.embedder_name(scored)
        self.concurrency = int(os.environ.get("MSTAR_CONCURRENCY") or 16)
        self.extracts, self.uses_vectors = uses_item(source), uses_vectors(source)
        self._embedder = serving_models.embedder_for(choice, scored, patience)
        self._reranker = serving_models.reranker_for(choice, scored)
        self._throttle, self._patience = Throttle(self.concurrency), patience
        self._ceiling = replace(CEILING, **{str(name): most for name, most in scored.limits.items()})
        self._uses_query = uses_query(source)
        self.read_may_keep = read_may_change_the_memory(source)
        granted = scored.sources if choice.sources is None else choice.sources
        self.lookups = Lookups(source, granted, choice.source_addresses(), patience)
        self._declaration, self._blank = Lazy(self._read_declaration), Lazy(self._try_empty)
        self.evicted: dict[str, EvictedReplies] = {}  # by scope, until it is rebuilt
        self.key = self._key()

    @property
    def declaration(self) -> Declaration:
        return self._declaration.get()

    @property
    def blank_when_empty(self) -> bool:
        """Tell whether a scope with no events recalls nothing whatever is asked, and so needs no sandbox."""
        return self._blank.get()

    @property
    def context_chars(self) -> int:
        return self.declaration.granted.read_chars

    @property
    def writes_queries(self) -> bool:
        return self._uses_query and not self.declaration.verbatim_query

    @property
    def calls(self) -> int:
        """Count the calls that the chat model has answered."""
        return self._throttle.successes

    def shown(self, time: datetime | None, utc_offset: int) -> datetime | None:
        """Return a time on the speaker's clock, if the program was scored so, and otherwise in UTC."""
        return on_clock(time, utc_offset if self._scored.own_clocks else 0)

    def episode(self, event: Event) -> Episode:
        time = self.shown(event.time, event.body.get("utc_offset", 0))
        metadata = event.body.get("metadata", {})
        return Episode(event.episode, event.body["text"], time, event.body["outcome"], metadata=metadata)

    def prompt(self, recall: Recall) -> str:
        return prompt_of(self._scored.system_prompt, self.declaration, recall)

    def store(self, scope: str, origin: Origin | None = None) -> ScopeStore:
        store = ScopeStore(self.journal, scope, self._embedder, self.embedder_name, self.evicted)
        store.origin = origin or Origin()
        return store

    def models(self, store: ScopeStore) -> Models:
        """Return the models and sources, with their replies kept in `store`."""
        door = _JournalDoor(self.model, store, self._choice.metered(store, "agent"), self._throttle, self._patience)
        models = Models.behind(
            door,
            store,
            builtin=self.model.name == BUILTIN,
            concurrency=self.concurrency,
            reranker=self._reranker,
            answerer=door if self._scored.answerer else None,
            system_prompt=self._scored.system_prompt,
        )
        sources = self.lookups.behind(store, lambda: store.origin.period)
        return replace(models, sources=sources, lexicon=LEXICONS.get(self.embedder_name))

    def open(self, store: ScopeStore) -> Memory:
        """Start an empty memory in the sandbox."""
        return Memory(self.source, self.models(store), self._ceiling)

    def _read_declaration(self) -> Declaration:
        with self.open(self.store("", Origin(expires=0))) as memory:
            return memory.declaration

    def _try_empty(self) -> bool:
        if self.declaration.stateful_read:
            return False
        models = self.models(self.store("", Origin(expires=0)))
        with suppress(ProgramError):
            return Sandbox(
                self.source,
                complete=models.complete,
                embedder=models.embedder,
                ceiling=self._ceiling,
                sources=models.sources,
            ).has_nothing_for_any_query()
        return False

    def _key(self) -> str:
        """Return a digest of all that shapes a scope's state."""
        shaping = [self.source, self.uses_vectors and self.embedder_name, self.model.name == BUILTIN]
        clocks = ["own clocks"] if self._scored.own_clocks else []
        text = json.dumps([*shaping, vars(self._ceiling), *clocks, *self.lookups.names])
        return hashlib.sha256(text.encode()).hexdigest()[:16]
