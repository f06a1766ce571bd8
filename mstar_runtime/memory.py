"""One scope's memory, with the agent that writes to it and reads from it.

Evaluation, the playground and an exported package all go through this class, so what is scored is what ships.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from .agent import Agent, ChatAgent, Filled, SplitAgent
from .analysis import uses_item, uses_query
from .chat import Embedder, Lexicon, Message, Reply, Request, Reranker, Sources, Tool
from .contract import CEILING, Declaration, Episode, Limits, Outcome, Refusal, Store, with_zone
from .door import Door
from .errors import ProgramError, RequestFault
from .local.agent import ReaderAgent, verbatim_query
from .sandbox import Sandbox
from .sandbox.matching import Match
from .sandbox.services import Embed, Rerank, Service
from .system_prompt import filled

AT_ONCE = 64  # episodes in one message to the sandbox

Item = TypeVar("Item")
Result = TypeVar("Result")
Extracted = Filled | RequestFault  # an episode's item, or why the model gave none
Earlier = Sequence[Sequence[Message]]  # for each question, the turns before it; or nothing


@dataclass(frozen=True)
class Models:
    agent: Agent
    complete: Callable[[Request], Reply]  # behind `toolkit.llm_completion`
    embedder: Embedder
    concurrency: int = 16
    reranker: Reranker | None = None
    system_prompt: str = ""  # the user's own, where `agent` has one
    sources: Sources | None = None  # behind `toolkit.lookup`
    lexicon: Lexicon | None = None  # behind `toolkit.match`

    @classmethod
    def behind(
        cls,
        door: Door,
        embedder: Embedder,
        *,
        builtin: bool,
        concurrency: int,
        reranker: Reranker | None = None,
        answerer: Door | None = None,
        system_prompt: str = "",
    ) -> Self:
        """Return the models that call through `door`. An `answerer` writes the answers, and gets no other call."""
        agent: Agent = ReaderAgent(door.ask, system_prompt) if builtin else ChatAgent(door, system_prompt)
        if answerer:
            agent = SplitAgent(agent, ChatAgent(answerer, system_prompt))
        return cls(agent, door.ask, embedder, concurrency, reranker, system_prompt=system_prompt)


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

    @property
    def sources(self) -> tuple[str, ...]:
        return self.outcome.sources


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
        """Write the episodes in order, and return one result for each."""

    def recall(self, questions: Sequence[str], now: datetime | None = None, earlier: Earlier = ()) -> list[Recall]:
        """Return a recall for each question, with the memory's text in `outcome.text`. `now` may have a zone."""

    def close(self) -> None:
        """Free what the memory holds. It may be called twice."""


class Memory:
    """Gives a program, or any other memory system, the same agent and the same limit on context."""

    def __init__(
        self, source: str | MemorySystem, models: Models, ceiling: Limits = CEILING, read_chars: int = Limits.read_chars
    ) -> None:
        """Open a program's source, or wrap a system. `read_chars` is for a system, which cannot ask for a limit."""
        self._agent, self.system_prompt = models.agent, models.system_prompt
        ceiling = replace(ceiling, read_chars=min(ceiling.read_chars, self._agent.context_chars))
        self._system = ProgramMemory(source, models, ceiling) if isinstance(source, str) else source
        self._program = self._system if isinstance(self._system, ProgramMemory) else None
        self._pool = ThreadPoolExecutor(models.concurrency, thread_name_prefix="agent")
        self.declaration = self._program.declaration if self._program else _plain_declaration(read_chars, ceiling)
        self.context_chars = self.declaration.granted.read_chars
        self.consolidations = self._program.consolidations if self._program else []

    @property
    def is_program(self) -> bool:
        return self._program is not None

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
        """Map a function over the items in order, with the model calls in flight together."""
        return self._pool.map(function, items)

    def write(self, episodes: Sequence[Episode], items: Sequence[Extracted] = ()) -> list[Written]:
        """Write the episodes in order. A program takes ready `items`, one for each, in place of the agent's."""
        return self._program.write(episodes, items) if self._program else self._system.write(episodes)

    def recall(
        self,
        questions: Sequence[str],
        now: datetime | None = None,
        earlier: Earlier = (),
        queries: Sequence[Filled] = (),
        *,
        verbatim: bool = False,
        utc_offset: int | None = None,
    ) -> list[Recall]:
        """Recall for each question. A program takes ready `queries`, or with `verbatim` the questions themselves."""
        if self._program:
            recalls = self._program.recall(questions, now, earlier, queries, verbatim=verbatim)
        else:
            recalls = self._system.recall(questions, with_zone(now, utc_offset), earlier)
        return [replace(each, context=each.outcome.text[: self.context_chars], now=now) for each in recalls]

    def record_rankings(self) -> None:
        """Have each later recall's outcome hold the program's calls of `toolkit.rank`."""
        if self._program:
            self._program.record_rankings()

    def prompt(self, recall: Recall) -> str:
        return prompt_of(self.system_prompt, self.declaration, recall)

    def answer(self, messages: tuple[Message, ...], recall: Recall, tools: tuple[Tool, ...] = ()) -> Reply:
        return self._agent.answer(self.declaration, dated(messages, recall), recall.context, tools)

    def delete(self, episode_id: str) -> Outcome:
        """Ask a program that has `delete` to drop an episode. After an error in the outcome, it may still be there."""
        return self.delete_all([episode_id])[0]

    def delete_all(self, episode_ids: Sequence[str]) -> list[Outcome]:
        """Do as `delete` for each episode, in one exchange with the sandbox."""
        if not (self._program and self.declaration.deletes):
            raise ProgramError("This memory has no `delete`.")
        return self._program.delete_all(episode_ids)

    def checkpoint(self) -> bytes | None:
        """Return opaque bytes for `restore`, or None where the state cannot be saved. Empty `consolidations`."""
        self.consolidations.clear()  # only an evaluation reads them, and a served memory would gather them for ever
        return self._program.checkpoint() if self._program else None

    def restore(self, data: bytes) -> bool:
        """Load a checkpoint into a new memory. After False it is of no use: close it, make another, and replay."""
        return self._program.restore(data) if self._program else False

    def consolidate(self) -> None:
        if self._program:
            self._program.consolidate()

    def snapshot(self) -> list[Store]:
        if self._program is None:
            raise ProgramError("This memory does not show what it holds.")
        return self._program.snapshot()


def prompt_of(system_prompt: str, declaration: Declaration, recall: Recall) -> str:
    """Return the recalled text with the standing knowledge and the instruction, as the answering agent gets them."""
    return "\n\n".join([filled(system_prompt, declaration, recall.context), *_today(recall)])


def dated(messages: tuple[Message, ...], recall: Recall) -> tuple[Message, ...]:
    """Return the conversation, after a line that gives the recall's date if it has one."""
    return (*(Message("system", line) for line in _today(recall)), *messages)


def _today(recall: Recall) -> list[str]:
    return [f"Today is {recall.now.day} {recall.now:%B %Y}."] if recall.now else []


def _plain_declaration(read_chars: int, ceiling: Limits) -> Declaration:
    granted = Limits(read_chars=min(read_chars, ceiling.read_chars))
    return Declaration((), (), "", "", "", "", granted, granted, False, False)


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
        services: dict[str, Service] = {
            "embed": self._embed,
            "rerank": Rerank(models.embedder, models.reranker),
            "match": Match(models.lexicon),
        }
        self._sandbox = Sandbox(
            source,
            complete=models.complete,
            embedder=models.embedder,
            ceiling=ceiling,
            services=services,
            sources=models.sources,
        )
        self._pool = ThreadPoolExecutor(models.concurrency, thread_name_prefix="agent")
        self.declaration = self._sandbox.declaration
        self.consolidations: list[Outcome] = []

    def close(self) -> None:
        self._sandbox.close()
        self._pool.shutdown(cancel_futures=True)

    def write(self, episodes: Sequence[Episode], items: Sequence[Extracted] = ()) -> list[Written]:
        """Write the episodes. One whose extraction is refused or unreadable is still written, with a blank item."""
        fillings: Iterator[_Filling]
        if items:
            fillings = map(_filling, items)
        elif self._uses_item and len(episodes) > 1:
            fillings = self._pool.map(self._extract, episodes)
        else:
            fillings = map(self._extract, episodes)
        written = []
        for start in range(0, len(episodes), AT_ONCE):
            some, filled = episodes[start : start + AT_ONCE], list(islice(fillings, AT_ONCE))
            more = start + AT_ONCE < len(episodes)
            outcomes = self._sandbox.write_all([each.values for each in filled], some, more=more)
            for episode, filling, outcome in zip(some, filled, outcomes, strict=True):
                written.append(Written(episode, filling.values, filling.joined(outcome)))
        return written

    def recall(
        self,
        questions: Sequence[str],
        now: datetime | None = None,
        earlier: Earlier = (),
        ready: Sequence[Filled] = (),
        *,
        verbatim: bool = False,
    ) -> list[Recall]:
        earlier = earlier or [()] * len(questions)
        ask = partial(self._query, now=now, verbatim=verbatim)
        pending = map(_filling, ready) if ready else self._pool.map(ask, questions, earlier)
        self.consolidate()
        fillings = list(pending)
        asked = [index for index, filling in enumerate(fillings) if not filling.fault]
        conversations = [(*earlier[index], Message("user", questions[index])) for index in asked]
        queries = [fillings[index].values for index in asked]
        with self._embed.expecting([*_text_fields(queries), [questions[index] for index in asked]]):
            reads = iter(self._sandbox.read(queries, now, conversations))
        return [Recall(each.values, each.joined(Outcome() if each.fault else next(reads))) for each in fillings]

    def consolidate(self) -> None:
        if self._sandbox.unconsolidated and self.declaration.consolidates:
            self.consolidations.append(self._sandbox.consolidate())

    def record_rankings(self) -> None:
        self._sandbox.records_rankings = True

    def delete_all(self, episode_ids: Sequence[str]) -> list[Outcome]:
        return self._sandbox.delete_all(episode_ids)

    def checkpoint(self) -> bytes | None:
        return self._sandbox.checkpoint()

    def restore(self, data: bytes) -> bool:
        return self._sandbox.restore(data)

    def snapshot(self) -> list[Store]:
        return self._sandbox.snapshot()

    def _extract(self, episode: Episode) -> _Filling:
        return _filled(partial(self._agent.extract, self.declaration, episode)) if self._uses_item else _Filling()

    def _query(self, question: str, earlier: Sequence[Message], *, now: datetime | None, verbatim: bool) -> _Filling:
        if not self._uses_query:
            return _Filling()
        if verbatim or self.declaration.verbatim_query:
            return _Filling(verbatim_query(self.declaration, question))
        return _filled(partial(self._agent.query, self.declaration, question, earlier, now))


def _filled(ask: Callable[[], Filled]) -> _Filling:
    try:
        return _filling(ask())
    except RequestFault as fault:
        return _filling(fault)


def _filling(made: Extracted) -> _Filling:
    if isinstance(made, RequestFault):
        return _Filling({}, fault=Refusal(made.kind, str(made)))
    return _Filling(*made)
