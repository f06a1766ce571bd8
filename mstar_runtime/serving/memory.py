"""The memory that an exported package offers. It runs the program exactly as an evaluation does."""

import asyncio
import logging
import os
import threading
import uuid
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Self

from ..calls.throttle import Throttle
from ..chat import Embedder, Message
from ..contract import CEILING, Episode, Limits
from ..door import Door
from ..errors import ProgramError, Unreadable
from ..memory import Memory, Models, Recall
from ..text import clean
from . import models as serving_models
from .journal import Journal, ScopeStore

logger = logging.getLogger("mstar")
DEFAULT_SCOPE = "default"
Time = datetime | str | None


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.live: _Live | None = None

    def drop(self) -> None:
        if self.live:
            self.live.memory.close()
        self.live = None


class _Live:
    """A scope that is built, and in step with its journal."""

    def __init__(self, memory: Memory, store: ScopeStore, journal: Journal, scope: str) -> None:
        self.memory, self.store, self._journal, self._scope = memory, store, journal, scope
        self.position = (0, 0)

    def replay(self) -> None:
        events = self._journal.events(self._scope)
        self.position = (len(events), events[-1][0] if events else 0)
        self.store.after = self.position[1]
        for kind, group in groupby(events, key=lambda event: event[1]):
            if kind == "write":
                self.memory.write(
                    [Episode(key, body["text"], _moment(body["time"]), body["outcome"]) for _, _, key, body in group]
                )
            elif kind == "consolidate":
                self.memory.consolidate()
            for *_, body in group if kind == "read" else ():
                earlier = [Message.from_json(each) for each in body.get("earlier", ())]
                self.memory.recall([body["question"]], _moment(body["now"]), [earlier])

    def record(self, kind: str, body: dict[str, Any], episode: str | None = None) -> None:
        self.store.after = self._journal.append(self._scope, kind, body, episode)
        self.position = (self.position[0] + 1, self.store.after)

    def recall(self, question: str, now: datetime | None, earlier: Sequence[Message]) -> Recall:
        consolidations = len(self.memory.consolidations)
        [recall] = self.memory.recall([question], now, [earlier])
        if len(self.memory.consolidations) > consolidations:
            self.record("consolidate", {})
        if self.memory.declaration.stateful_read:
            self.record(
                "read",
                {"question": question, "now": now and now.isoformat(), "earlier": [each.to_json() for each in earlier]},
            )
        return recall


class ShippedMemory:
    """Safe to share between threads. Each open scope is a sandboxed process, and the least recently used are closed."""

    source: ClassVar[str]
    scored: ClassVar[dict[str, Any]]

    def __init__(self, path: str | Path = ":memory:", *, max_open_scopes: int = 8, **models: Any) -> None:
        """`models` are model, base_url, api_key, embedding_model and azure_api_version."""
        choice = serving_models.Choice(**models)
        self._agent = serving_models.Agent(choice, self.scored)
        self._throttle = Throttle(int(os.environ.get("MSTAR_CONCURRENCY") or 16))
        self._journal = Journal(path)
        self._journal.note_model("agent", self._agent.name, "DELETE FROM replies WHERE stage = 'answer'")
        choice = choice.keeping(self._journal.model("embedder"), self.scored)
        self._embedder: Embedder = serving_models.embedder_for(choice, self.scored)
        self._reranker = serving_models.reranker_for(choice, self.scored)
        self._journal.note_model("embedder", choice.embedder_name(self.scored), "DELETE FROM vectors")
        self._room = max(1, max_open_scopes)
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for slot in list(self._slots.values()):
            with slot.lock:
                slot.drop()
        self._journal.close()

    def write(
        self,
        text: str,
        scope: str = DEFAULT_SCOPE,
        *,
        time: Time = None,
        outcome: str | None = None,
        id: str | None = None,  # noqa: A002
    ) -> str:
        """Returns the episode's id. As in an evaluation, a program's own error is logged, and the episode is kept."""
        episode = Episode(id or uuid.uuid4().hex[:12], clean(text), _moment(time), outcome)
        with self._open(scope) as live:
            if self._journal.run("SELECT 1 FROM events WHERE scope = ? AND episode = ?", scope, episode.id):
                raise ValueError(f"The scope {scope!r} already has an episode {episode.id!r}. Forget it first.")
            [written] = live.memory.write([episode])
            body = {
                "text": episode.text,
                "time": episode.time and episode.time.isoformat(),
                "outcome": outcome,
                "calls": written.outcome.calls,
            }
            live.record("write", body, episode.id)
        if problem := written.outcome.error or written.outcome.fault:
            logger.warning("Writing the episode %s: %s", episode.id, problem)
        return episode.id

    def read(self, question: str, scope: str = DEFAULT_SCOPE, *, now: Time = None) -> str:
        """The context that the agent would be shown."""
        return self._recall(question, scope, now)[1].context

    def answer(
        self, question: str | Sequence[Mapping[str, str]], scope: str = DEFAULT_SCOPE, *, now: Time = None
    ) -> str:
        """`question` may be a list of chat messages that ends with the user's."""
        turns = [{"role": "user", "content": question}] if isinstance(question, str) else question
        messages = tuple(Message(turn["role"], clean(turn["content"])) for turn in turns)
        memory, recall = self._recall(messages[-1].content, scope, now, messages[:-1])
        return memory.answer(messages, recall).text.strip()

    def forget(self, scope: str = DEFAULT_SCOPE, episode: str | None = None) -> None:
        """Afterwards the text is in neither the answers nor the file. Raises KeyError for an unknown episode."""
        with self._slot(scope) as slot:
            if slot.live:
                slot.live.store.after = -1
            slot.drop()
            try:
                if episode is None:
                    self._journal.run_together(
                        (f"DELETE FROM {table} WHERE scope = ?", [scope]) for table in ("events", "replies", "vectors")
                    )
                else:
                    self._forget_episode(slot, scope, episode)
            finally:
                self._journal.scrub()

    async def awrite(self, *arguments: Any, **options: Any) -> str:
        return await asyncio.to_thread(self.write, *arguments, **options)

    async def aread(self, *arguments: Any, **options: Any) -> str:
        return await asyncio.to_thread(self.read, *arguments, **options)

    async def aanswer(self, *arguments: Any, **options: Any) -> str:
        return await asyncio.to_thread(self.answer, *arguments, **options)

    async def aforget(self, *arguments: Any, **options: Any) -> None:
        await asyncio.to_thread(self.forget, *arguments, **options)

    def _recall(self, question: str, scope: str, now: Time, earlier: Sequence[Message] = ()) -> tuple[Memory, Recall]:
        with self._open(scope) as live:
            recall = live.recall(clean(question), _moment(now), earlier)
        if recall.outcome.fault or recall.outcome.error:
            raise Unreadable(recall.outcome.fault) if recall.outcome.fault else ProgramError(recall.outcome.error)
        return live.memory, recall

    def _forget_episode(self, slot: _Slot, scope: str, episode: str) -> None:
        """Another episode's extraction never saw this one, so it stays. Any other later reply may quote it."""
        events = self._journal.events(scope)
        index = next((i for i, event in enumerate(events) if event[2] == episode), None)
        if index is None:
            raise KeyError(f"The scope {scope!r} has no episode {episode!r}.")
        seq, _, _, body = events[index]
        purges = [("DELETE FROM replies WHERE scope = ? AND key = ?", (scope, key)) for key in body["calls"]]
        later = (
            "DELETE FROM replies WHERE scope = ? AND after >= ? AND stage != 'extract'",
            (scope, events[index - 1][0] if index else 0),
        )
        self._journal.run_together([*purges, later, ("DELETE FROM events WHERE seq = ?", [seq])])
        used = self._built(slot, scope).store.used
        for table, which in (("vectors", "1"), ("replies", "stage = 'extract'")):
            keys = self._journal.run(f"SELECT key FROM {table} WHERE scope = ? AND {which}", scope)
            self._journal.run_together(
                (f"DELETE FROM {table} WHERE scope = ? AND key = ?", (scope, key)) for (key,) in keys if key not in used
            )

    @contextmanager
    def _open(self, scope: str) -> Iterator[_Live]:
        with self._slot(scope) as slot:
            yield self._built(slot, scope)

    def _built(self, slot: _Slot, scope: str) -> _Live:
        if slot.live is None or slot.live.position != self._journal.position(scope):
            slot.drop()
            store = ScopeStore(self._journal, scope, self._embedder)
            builtin = self._agent.name == serving_models.BUILTIN
            models = Models.behind(
                Door(self._agent, store, self._throttle),
                store,
                builtin=builtin,
                concurrency=self._throttle.concurrency,
                reranker=self._reranker,
            )
            ceiling = Limits(**vars(CEILING) | self.scored.get("limits", {}))
            slot.live = _Live(Memory(self.source, models, ceiling), store, self._journal, scope)
            slot.live.replay()
        return slot.live

    @contextmanager
    def _slot(self, scope: str) -> Iterator[_Slot]:
        with self._lock:
            slot = self._slots.setdefault(scope, _Slot())
            self._slots.move_to_end(scope)
            slot.users += 1
        try:
            with slot.lock:
                try:
                    yield slot
                except BaseException:
                    slot.drop()  # it may be ahead of its journal
                    raise
        finally:
            self._release(slot)

    def _release(self, slot: _Slot) -> None:
        with self._lock:
            slot.users -= 1
            idle = [name for name, each in self._slots.items() if not each.users]
            closing = [self._slots.pop(name) for name in idle[: max(0, len(self._slots) - self._room)]]
        for each in closing:
            each.drop()


def _moment(time: Time) -> datetime | None:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return moment.astimezone(UTC).replace(tzinfo=None) if moment and moment.tzinfo else moment
