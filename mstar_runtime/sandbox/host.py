"""The trusted side of a sandbox. It keeps the budgets and the clock, and believes nothing that the guest says."""

import base64
import itertools
import json
import logging
import signal
import time
from collections import ChainMap, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from ..chat import Embedder, Message, Reply, Request, Sources
from ..contract import ASKABLE_LIMITS, CEILING, Declaration, Episode, Field, Limits, Outcome, Ranking, Refusal, Store
from ..errors import LimitExceeded, ProgramError, RequestFault, SandboxUnavailable, TextRefused, TooLong
from ..text import clean
from .envelope import Envelope, stamp_of
from .launcher import Guest, launch
from .matching import Match
from .services import Chat, Embed, Lookup, Rerank, Samples, Served, Service, embedding_costs
from .stopwatch import Stopwatch
from .wire import Garbled

OVERLAP = 32  # fixed, since it shapes the order in which reads take their turns
MOST_PROVEN, MOST_PACK_CHARS = 200, 500_000

# The compiled programs whose KnowledgeBase has been made without an error, by their stamps.
_proven: dict[str, str] = {}


@dataclass
class _Call:
    number: int
    order: dict[str, Any]
    budget: int
    watch: Stopwatch
    samples: Samples
    asked: int = 0
    looks_up: bool = False
    served_seconds: float = 0  # that the host took to embed, rerank and look things up for it
    pending: Future[Served] | None = None
    keys: list[str] = field(default_factory=list)
    embedded: list[float | None] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    ending: dict[str, Any] | None = None

    @property
    def failure(self) -> ProgramError | None:
        ending = self.ending or {}
        return ProgramError(clean(str(ending["error"])), _line(ending)) if "error" in ending else None

    @property
    def value(self) -> Any:
        return (self.ending or {})["value"]

    @property
    def outcome(self) -> Outcome:
        ending = self.ending or {}
        logs = tuple(clean(str(line)) for line in ending.get("logs", ()))
        read = ending.get("value") or {}
        text, rankings = clean(str(read.get("text", ""))), tuple(map(_ranking, read.get("rankings", ())))
        fault = next((each.words for each in self.refusals if each.kind != TooLong.kind), "")
        sources = tuple(clean(str(source)) for source in ending.get("sources", ()))
        error, seconds = str(self.failure or ""), self.watch.seconds + self.served_seconds
        keys, refusals, embedded = tuple(self.keys), tuple(self.refusals), tuple(self.embedded)
        return Outcome(text, error, fault, logs, keys, refusals, sources, seconds, rankings, embedded)


class Sandbox:
    """Runs one memory in a guest. Raises ProgramError if the program cannot load, and LimitExceeded if it overruns."""

    def __init__(
        self,
        source: str,
        *,
        complete: Callable[[Request], Reply],
        embedder: Embedder,
        ceiling: Limits = CEILING,
        services: Mapping[str, Service] | None = None,
        sources: Sources | None = None,
    ) -> None:
        self._services: dict[str, Service] = {
            "chat": Chat(complete),
            "embed": Embed(embedder),
            "rerank": Rerank(embedder),
            "match": Match(),
            "lookup": Lookup(sources),
            **(services or {}),
        }
        self._embedder, self._ceiling = embedder, ceiling
        self._numbers = itertools.count()
        self._stamp, self._begun = stamp_of(source, ceiling), False
        self.unconsolidated = False  # whether a write has come since the last consolidation
        self.records_rankings = False
        self._samples: Samples = {}
        self._pool = ThreadPoolExecutor(OVERLAP, thread_name_prefix="toolkit")
        self._guest: Guest | None = launch(memory_bytes=ceiling.memory_bytes, source=source)
        with self._guarded():
            granted = sources.names if sources else ()
            pack = _proven.get(self._stamp)
            declared = self._load({"source": source, "pack": pack, "ceiling": asdict(ceiling), "granted": granted})
            with _from_guest():
                self.declaration = _declaration(declared, ceiling)
                packed = str(declared["pack"])
            if pack is None:  # else it can wait, and a `restore` saves its cost altogether
                self._begin()
                if len(_proven) >= MOST_PROVEN:
                    _proven.clear()
                _proven[self._stamp] = packed if len(packed) <= MOST_PACK_CHARS else ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(SandboxUnavailable):
            self._end()
        self._pool.shutdown(cancel_futures=True)

    def write(self, item: dict[str, Any] | None, episode: Episode, *, more: bool = False) -> Outcome:
        """Write one episode. With `more`, the next order must be a write too: embeddings may wait for it."""
        return self.write_all([item], [episode], more=more)[0]

    def write_all(
        self, items: Sequence[dict[str, Any] | None], episodes: Sequence[Episode], *, more: bool = False
    ) -> list[Outcome]:
        """Write the episodes in order, sent in one message. Each has its own budget and its own limit of time."""
        self.unconsolidated = True
        orders = [_write_order(item, episode) for item, episode in zip(items, episodes, strict=True)]
        orders[-1]["more"] = more
        return self._in_a_row(orders, self.declaration.granted.write_calls)

    def consolidate(self) -> Outcome:
        self.unconsolidated = False
        return self._outcomes([{"do": "consolidate"}], self.declaration.granted.consolidate_calls)[0]

    def delete(self, episode_id: str) -> Outcome:
        return self.delete_all([episode_id])[0]

    def delete_all(self, episode_ids: Sequence[str]) -> list[Outcome]:
        return self._in_a_row([{"do": "delete", "id": each} for each in episode_ids], budget=0)

    def read(
        self,
        queries: Sequence[dict[str, Any] | None],
        now: datetime | None = None,
        conversations: Sequence[Sequence[Message]] = (),
    ) -> list[Outcome]:
        """Run `read` for each query. `toolkit.now` is `now`, or else the time of the last dated episode."""
        order = {"do": "read", "now": now and now.isoformat(), "record": self.records_rankings}
        orders = [
            {**order, "query": query, "messages": [{"role": m.role, "content": m.content} for m in messages]}
            for query, messages in zip(queries, conversations or [()] * len(queries), strict=True)
        ]
        return self._outcomes(orders, self.declaration.granted.read_calls)

    def has_nothing_for_any_query(self) -> bool:
        """Tell whether every read is bound to return nothing. It closes the sandbox."""
        with self:
            self._begin()
            call = self._perform([{"do": "read_blindly"}], budget=0)[0]
            return (call.ending or {}).get("value") is True

    def checkpoint(self) -> bytes | None:
        """Return the memory's state, or None where the program holds something that cannot be saved exactly."""
        with self._guarded():
            self._begin()
            call = self._perform([{"do": "checkpoint"}], budget=0)[0]
            if call.failure:
                logging.getLogger("mstar").info("The memory has no checkpoint: %s", call.failure)
                return None
            with _from_guest():
                state = base64.b64decode(call.value)
        return Envelope(self._samples, self.unconsolidated, state).sealed(self._stamp)

    def restore(self, data: bytes) -> bool:
        """Load a checkpoint in place of all writes so far. After False, the sandbox is closed."""
        if envelope := Envelope.opened(data, self._stamp):
            order = {"do": "restore", "state": base64.b64encode(envelope.state).decode()}
            with suppress(LimitExceeded), self._guarded():
                if not self._perform([order], budget=0)[0].failure:
                    self._samples, self.unconsolidated, self._begun = envelope.samples, envelope.unconsolidated, True
                    return True
        self.close()
        return False

    def snapshot(self) -> list[Store]:
        """Copy what the memory holds, or raise ProgramError, which says nothing of the program's validity."""
        with self._guarded():
            self._begin()
            call = self._perform([{"do": "snapshot"}], budget=0)[0]
            if not call.failure:
                with _from_guest():
                    return [_store(each) for each in call.value]
        raise ProgramError(f"The memory could not be copied ({call.failure}).")

    def _load(self, order: dict[str, Any]) -> Any:
        call = self._perform([{"do": "load", **order}], budget=0)[0]
        if call.failure:
            raise call.failure
        with _from_guest():
            return call.value

    def _begin(self) -> None:
        """Make the KnowledgeBase, which is the second half of loading."""
        if not self._begun:
            self._load({})
            self._begun = True

    def _outcomes(self, orders: list[dict[str, Any]], budget: int) -> list[Outcome]:
        with self._guarded():
            self._begin()
            width = 1 if self.declaration.stateful_read else OVERLAP
            calls = self._perform(orders, budget, width)
            with _from_guest():
                return [call.outcome for call in calls]

    def _in_a_row(self, orders: list[dict[str, Any]], budget: int) -> list[Outcome]:
        """Send the orders at once. The guest does each in turn, and waits only where one asks for a service."""
        with self._guarded():
            self._begin()
            calls = [self._call(order, budget) for order in orders]
            for before, call in zip([None, *calls], calls, strict=False):
                if before:
                    self._serve(call, self._exchange(call, None, before.watch))
                else:
                    self._take_turn(call, call.order | {"then": [c.order | {"call": c.number} for c in calls[1:]]})
                while call.ending is None:
                    self._take_turn(call, self._answer(call))
            with _from_guest():
                return [call.outcome for call in calls]

    def _perform(self, orders: list[dict[str, Any]], budget: int, width: int = 1) -> list[_Call]:
        """Run the calls in turns, first in first out. One that asks for a model goes to the back of the queue."""
        calls = [self._call(order, budget) for order in orders]
        unstarted, waiting = deque(calls), deque[_Call]()
        while unstarted or waiting:
            call = unstarted.popleft() if unstarted and len(waiting) < width else waiting.popleft()
            self._take_turn(call, self._answer(call) if call.asked else call.order)
            if call.ending is None:
                waiting.append(call)
        return calls

    def _call(self, order: dict[str, Any], budget: int) -> _Call:
        """Prepare a call. A stateless read counts its samples apart, so its replies do not depend on other reads."""
        apart = order["do"] == "read" and not self.declaration.stateful_read
        watch = Stopwatch(self._open_guest.pid, order["do"], self._ceiling.seconds)
        return _Call(next(self._numbers), order, budget, watch, ChainMap({}, self._samples) if apart else self._samples)

    def _take_turn(self, call: _Call, order: dict[str, Any]) -> None:
        self._serve(call, self._exchange(call, {**order, "call": call.number}))

    def _serve(self, call: _Call, message: dict[str, Any]) -> None:
        """Answer the guest's messages until the call ends, or waits for a model."""
        while "service" in message:
            with _from_guest():
                service = self._services[message["service"]]
                work = service.accept(message["asked"], call.samples)
            if service.budgeted:
                call.asked += 1
                call.looks_up |= isinstance(service, Lookup)
                call.pending = self._pool.submit(work) if call.asked <= call.budget else None
                return
            started = time.monotonic()
            answer = _answer_at_once(call, work)
            call.served_seconds += time.monotonic() - started
            call.embedded += embedding_costs(self._embedder)
            message = self._exchange(call, {**answer, "call": call.number})
        if message.get("out_of_memory"):
            raise LimitExceeded(f"MemoryError: the program passed its limit of {self._memory}", _line(message))
        call.ending = message

    def _answer(self, call: _Call) -> dict[str, Any]:
        """Return the answer that a call waits for. An outage is raised here, where the program cannot catch it."""
        if call.pending is None:
            return {"do": "resume", "refusal": _over_budget(call), "over_budget": True}
        try:
            served = call.pending.result()
        except RequestFault as fault:
            call.refusals.append(Refusal(fault.kind, str(fault), own_prompt=True))
            return {"do": "resume", "refusal": str(fault), "over_budget": False}
        call.served_seconds += served.seconds
        if served.key or not call.looks_up:  # a lookup that was never sent has none
            call.keys.append(served.key)
        return {"do": "resume", "value": served.value}

    def _exchange(self, call: _Call, message: dict[str, Any] | None, after: Stopwatch | None = None) -> dict[str, Any]:
        """Send the message, if there is one, and return the guest's next."""
        wire = self._open_guest.wire
        try:
            with call.watch.running(after):
                if message:
                    wire.send(message, call.watch)
                return wire.receive(watch=call.watch)
        except Garbled as error:
            raise _breach(str(error)) from None
        except (EOFError, ConnectionError):
            raise self._death(call) from None
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox could not be reached: {error}.") from error

    @property
    def _open_guest(self) -> Guest:
        if self._guest is None:
            raise SandboxUnavailable("This memory is closed.")
        return self._guest

    def _death(self, call: _Call) -> Exception:
        code = self._end()
        if code in (-signal.SIGKILL, -signal.SIGTERM):  # a guest can send neither, so the system or a person did
            return SandboxUnavailable("A program's process was killed from outside, perhaps for lack of memory.")
        cause = signal.Signals(-code).name if code < 0 else f"exit code {code}"
        return LimitExceeded(f"the program's process died in `{call.order['do']}` ({cause}); it may use {self._memory}")

    @property
    def _memory(self) -> str:
        return f"{self._ceiling.memory_bytes / 1024**3:.3g} GB of memory"

    def _end(self) -> int:
        guest, self._guest = self._guest, None
        return guest.end() if guest else 0

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Close the sandbox after any failure, since calls may be left half done."""
        try:
            yield
        except BaseException:
            self.close()
            raise


@contextmanager
def _from_guest() -> Iterator[None]:
    """Blame the guest for an unreadable message. Wrap only the reading: any other error in the host is Mstar's own."""
    try:
        yield
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise _breach(type(error).__name__) from error


def _write_order(item: dict[str, Any] | None, episode: Episode) -> dict[str, Any]:
    about = {"id": episode.id, "time": episode.time and episode.time.isoformat(), "outcome": episode.outcome}
    about["metadata"] = json.dumps(episode.metadata, sort_keys=True)  # in one order, wherever it was stored
    return {"do": "write", "item": item, "text": episode.text, "more": True, **about}


def _answer_at_once(call: _Call, work: Callable[[], Served]) -> dict[str, Any]:
    """Serve an embedding or a reranking. A write or a read can be left out for a refused text; `consolidate` cannot."""
    try:
        return {"do": "resume", "value": work().value}
    except TextRefused as refusal:
        if call.order["do"] != "consolidate":
            raise
        return {"do": "resume", "refusal": str(refusal), "over_budget": False}


def _breach(reason: str) -> LimitExceeded:
    return LimitExceeded(f"the program broke the sandbox's protocol ({reason})")


def _line(ending: dict[str, Any]) -> int | None:
    line = ending.get("line")
    return line if type(line) is int else None


def _over_budget(call: _Call) -> str:
    method = call.order["do"]
    if method not in ("write", "read", "consolidate"):
        what = "use a source" if call.looks_up else "call a model"
        return f"a program may {what} only in `write`, `read` and `consolidate`"
    calls = "lookup(s) and model call(s) in all" if call.looks_up else "model call(s)"
    return f"each `{method}` may make {call.budget} {calls}. Ask for more with LIMITS = {{'{method}_calls': N}}"


def _declaration(declared: dict[str, Any], ceiling: Limits) -> Declaration:
    def fields(name: str) -> tuple[Field, ...]:
        return tuple(
            Field(str(each["name"]), dict(each["type"]), clean(each["description"]), bool(each["required"]))
            for each in declared[name]
        )

    item, query, response, always_on = (clean(text) for text in declared["instructions"])
    asked = Limits(
        **{name: max(0, int(declared["limits"][name])) for name in ASKABLE_LIMITS if name in declared["limits"]}
    )
    granted = replace(ceiling, **{name: min(getattr(asked, name), getattr(ceiling, name)) for name in ASKABLE_LIMITS})
    flags = (bool(declared[name]) for name in ("stateful_read", "consolidates", "verbatim_query", "deletes"))
    return Declaration(fields("item"), fields("query"), item, query, response, always_on, asked, granted, *flags)


def _ranking(sent: dict[str, Any]) -> Ranking:
    texts, signals = tuple(map(clean, sent["texts"])), tuple(map(clean, sent["signals"]))
    values = base64.b64decode(sent["values"])
    if len(values) != 4 * len(texts) * len(signals):
        raise ValueError("a ranking has the wrong size")
    return Ranking(clean(sent["weights"]), texts, signals, values)


def _store(copied: dict[str, Any]) -> Store:
    rows = tuple(tuple(clean(cell) for cell in row) for row in copied["rows"])
    return Store(
        clean(copied["kind"]), clean(copied["name"]), tuple(map(clean, copied["columns"])), rows, int(copied["total"])
    )
