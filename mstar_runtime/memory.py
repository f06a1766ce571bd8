"""One scope's memory, with the agent that writes to it and reads from it.

Evaluation, the playground and an exported package all go through this class, so what is scored is what ships.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from operator import methodcaller
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from .agent import Agent, ChatAgent
from .analysis import read_may_change_the_memory, uses_item, uses_query
from .chat import Embedder, Message, Reply, Request, Reranker
from .contract import CEILING, Declaration, Episode, Limits, Outcome, Refusal, Store
from .door import Door
from .errors import ProgramError, RequestFault
from .local.agent import ReaderAgent, verbatim_query
from .sandbox import Sandbox
from .sandbox.services import Embed, Rerank, Service
from .sandbox.twins import Twins

Item = TypeVar("Item")
Result = TypeVar("Result")
Earlier = Sequence[Sequence[Message]]  # for each question, the turns before it; or nothing


@dataclass(frozen=True)
class Models:
    agent: Agent
    complete: Callable[[Request], Reply]  # behind `toolkit.llm_completion`
    embedder: Embedder
    concurrency: int = 16
    reranker: Reranker | None = None

    @classmethod
    def behind(
        cls, door: Door, embedder: Embedder, *, builtin: bool, concurrency: int, reranker: Reranker | None = None
    ) -> Self:
        return cls(ReaderAgent(door.ask) if builtin else ChatAgent(door), door.ask, embedder, concurrency, reranker)


@dataclass(frozen=True)
class Written:
    episode: Episode
    item: dict[str, Any] | None  # None where the program ignores it
    outcome: Outcome


@dataclass(frozen=True)
class Recall:
    query: dict[str, Any] | None  # None where the program ignores it
    outcome: Outcome
    context: str = ""  # as much of `outcome.text` as the agent is shown; `Memory` sets it
    now: datetime | None = None


@dataclass(frozen=True)
class _Filling:
    values: dict[str, Any] | None = None
    calls: tuple[str, ...] = ()
    fault: Refusal | None = None

    def joined(self, outcome: Outcome) -> Outcome:
        if self.fault:
            return replace(outcome, fault=self.fault.words, refusals=(self.fault, *outcome.refusals))
        return replace(outcome, calls=self.calls + outcome.calls)


@runtime_checkable
class MemorySystem(Protocol):
    """Whatever can be evaluated as one scope's memory.

    It reports a failure on one episode or question in that `Outcome`, and raises `Unavailable` for an outage.
    """

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        """In the order given, with one result for each."""

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        """One result for each, whose `outcome.text` is what the memory returns."""

    def close(self) -> None:
        """It may be called twice."""


class Memory:
    """`source` is a program's, or any other memory system. Each gets the same agent and the same limit on context."""

    def __init__(self, source: str | MemorySystem, models: Models, ceiling: Limits = CEILING) -> None:
        self._agent = models.agent
        ceiling = replace(ceiling, read_chars=min(ceiling.read_chars, self._agent.context_chars))
        self._system = ProgramMemory(source, models, ceiling) if isinstance(source, str) else source
        self._program = self._system if isinstance(self._system, ProgramMemory) else None
        self._pool = ThreadPoolExecutor(models.concurrency, thread_name_prefix="agent")
        self.declaration = self._program.declaration if self._program else _plain_declaration(ceiling)
        self.context_chars = self.declaration.granted.read_chars
        self.consolidations = self._program.consolidations if self._program else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self._system.close()
        finally:
            self._pool.shutdown(cancel_futures=True)

    def overlapped(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order, with the model calls behind them in flight together."""
        return self._pool.map(function, items)

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        return self._system.write(episodes)

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        recalls = self._system.recall(questions, now, earlier)
        return [replace(each, context=each.outcome.text[: self.context_chars], now=now) for each in recalls]

    def answer(self, messages: tuple[Message, ...], recall: Recall) -> Reply:
        if recall.now:
            messages = (Message("system", f"Today is {recall.now.day} {recall.now:%B %Y}."), *messages)
        return self._agent.answer(self.declaration, messages, recall.context)

    def consolidate(self) -> None:
        if self._program:
            self._program.consolidate()

    def snapshot(self) -> list[Store]:
        if self._program is None:
            raise ProgramError("This memory does not show what it holds.")
        return self._program.snapshot()


def _plain_declaration(ceiling: Limits) -> Declaration:
    granted = Limits(read_chars=min(Limits.read_chars, ceiling.read_chars))
    return Declaration((), (), "", "", "Give a short answer to the question.", "", granted, granted, False, False)


def _text_fields(queries: Sequence[dict[str, Any] | None]) -> list[list[str]]:
    fields: dict[str, list[str]] = {}
    for name, value in (pair for query in queries for pair in (query or {}).items()):
        if isinstance(value, str) and value:
            fields.setdefault(name, []).append(value)
    return list(fields.values())


class ProgramMemory:
    """A program in the sandbox, with the agent that fills its items and queries."""

    def __init__(self, source: str, models: Models, ceiling: Limits = CEILING) -> None:
        self._agent = models.agent
        self._uses_item, self._uses_query = uses_item(source), uses_query(source)
        self._embed = Embed(models.embedder)
        services: dict[str, Service] = {"embed": self._embed, "rerank": Rerank(models.embedder, models.reranker)}
        self._twins = Twins(
            partial(
                Sandbox, source, complete=models.complete, embedder=models.embedder, ceiling=ceiling, services=services
            ),
            alone=read_may_change_the_memory(source),
        )
        self._sandbox = self._twins.first
        self._pool = ThreadPoolExecutor(models.concurrency, thread_name_prefix="agent")
        self._unconsolidated = False
        self.declaration = self._sandbox.declaration
        self.consolidations: list[Outcome] = []

    def close(self) -> None:
        self._sandbox.close()
        self._pool.shutdown(cancel_futures=True)

    def write(self, episodes: Sequence[Episode]) -> list[Written]:
        """An episode whose extraction is refused or unreadable is still written, with a blank item."""
        fillings = self._pool.map(self._extract, episodes) if self._uses_item else (_Filling() for _ in episodes)
        self._unconsolidated |= bool(episodes)
        written = []
        for number, (episode, filling) in enumerate(zip(episodes, fillings, strict=True), 1):
            outcome = self._twins.change(methodcaller("write", filling.values, episode, more=number < len(episodes)))
            written.append(Written(episode, filling.values, filling.joined(outcome)))
        return written

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        pending = self._pool.map(self._query, questions) if self._uses_query else (_Filling() for _ in questions)
        self.consolidate()
        fillings = list(pending)
        asked = [index for index, filling in enumerate(fillings) if not filling.fault]
        conversations = [(*(earlier[index] if earlier else ()), Message("user", questions[index])) for index in asked]
        queries = [fillings[index].values for index in asked]
        with self._embed.expecting([*_text_fields(queries), [questions[index] for index in asked]]):
            reads = iter(self._twins.read(queries, now, conversations))
        return [Recall(each.values, each.joined(Outcome() if each.fault else next(reads))) for each in fillings]

    def consolidate(self) -> None:
        if self._unconsolidated and self.declaration.consolidates:
            self.consolidations.append(self._twins.change(methodcaller("consolidate")))
        self._unconsolidated = False

    def snapshot(self) -> list[Store]:
        return self._sandbox.snapshot()

    def _extract(self, episode: Episode) -> _Filling:
        try:
            return _Filling(*self._agent.extract(self.declaration, episode))
        except RequestFault as fault:
            return _Filling({}, fault=Refusal(fault.kind, str(fault)))

    def _query(self, question: str) -> _Filling:
        if self.declaration.verbatim_query:
            return _Filling(verbatim_query(self.declaration, question))
        try:
            return _Filling(*self._agent.query(self.declaration, question))
        except RequestFault as fault:
            return _Filling({}, fault=Refusal(fault.kind, str(fault)))
