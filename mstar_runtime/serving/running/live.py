"""One scope's running memory, kept in step with its journal. One thread uses it at a time."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from operator import attrgetter
from typing import Any, cast

from ...agent import Filled
from ...chat import Message
from ...errors import LimitExceeded, ModelError, ProgramError, TextRefused, Unavailable
from ...memory import Extracted, Memory, Recall
from ...text import shorten
from ..failures import JournalError
from ..inputs import Question
from ..records import checkpoints
from ..records.checkpoints import Progress
from ..records.scope_store import Origin
from ..store.events import Event, forgotten_since, parse_time, sortable
from .background import left_until
from .extraction import Extractor, Forgotten
from .program import ServedProgram

logger = logging.getLogger("mstar")
BATCH = 64
LOOK_AHEAD = 4 * BATCH  # extractions that are started before their turn
WORTH_SAVING = 0.01  # of a scope's events; fewer are replayed faster than the whole is saved
NAMED_FAILURES, REASON_CHARS = 3, 300
OVERRAN, REFUSED = "The program overran its time or memory", "The embedder refused its text"


@dataclass(frozen=True)
class Asking:
    scope: str
    question: Question
    head: int  # the scope's last event as the read began
    hidden_from: str | None
    expires: int


class Behind(Unavailable):
    """An episode's extraction has failed or is late. The memory is sound, as far as it has come."""


class WrongView(Exception):
    """An episode that the read's `now` must hide was written after the read began."""


class LiveScope:
    def __init__(self, program: ServedProgram, extractor: Extractor, scope: str) -> None:
        self.store = program.store(scope)
        self.progress = Progress()
        self.pending: deque[Event] = deque()  # known, and not yet applied
        self.batches = 0
        self._program, self._journal, self._extractor, self._scope = program, program.journal, extractor, scope
        self._memory: Memory | None = None
        self._hidden_from: str | None = None
        self._extractions: dict[int, Future[Extracted]] = {}
        self._left_out: dict[int, str] = {}  # why, by the event's number
        self._to_apply_singly = 0  # to find which of a batch must be left out
        self._unsaved = 0
        self._tainted = False  # `delete` or `read` may have left words behind, which no checkpoint may carry
        self._diverged = False  # it has changed in a way that the journal does not hold

    def close(self) -> None:
        memory, self._memory = self._memory, None
        if memory:
            memory.close()

    def hide_from(self, time: str | None) -> None:
        """Make this a view of the past before `time`, which is never journaled or saved."""
        if time != self._hidden_from:
            self.close()
        self._hidden_from = time

    def catch_up(self, deadline: float | None = None, until: int | None = None) -> Recall | None:
        """Apply what is new, through the event `until`, and return that event's recall if it is a read."""
        with self._guarded():
            self._refresh()
            while self.pending:
                batch, items = self._next_batch(deadline)
                if not batch:
                    self._refresh()
                    continue
                try:
                    recall = self._apply(batch, items)
                except (LimitExceeded, TextRefused) as error:
                    self._get_past(batch, error)
                    if batch[0].seq == until:
                        raise
                    self._refresh()
                    continue
                if batch[0].seq == until:
                    return recall
        return None

    def settle(self, deadline: float | None = None) -> None:
        """Catch up, and consolidate as a read would."""
        self.catch_up(deadline)
        if self._would_consolidate and not self._hidden_from:
            self.catch_up(deadline, self._journal.append(self._scope, "consolidate", {}))

    def recall(self, asking: Asking, query: Filled | None, deadline: float | None) -> Recall:
        """Catch up and read. Without a `query`, search with the question itself.

        A stateful read is journaled, unless something was forgotten after it was asked.
        """
        self.settle(deadline)
        if self._program.declaration.stateful_read and not self._hidden_from:
            self._check_view(asking)
            read = asking.question.to_json() | {"verbatim": query is None}
            if self._program.lookups.names:
                read["period"] = self._program.lookups.period()
            seq = self._journal.append_read(self._scope, read, asking.head)
            if recall := self.catch_up(deadline, seq):
                return recall
        return self.peek(asking, query)

    @property
    def changes_on_reading(self) -> bool:
        return self._program.declaration.stateful_read or self._would_consolidate

    def failures(self) -> str:
        """Say which episodes the program could not take in, and why. Empty if it has them all."""
        failed, sentences = self.progress.failed, []
        for episode, why in islice(reversed(failed.items()), NAMED_FAILURES):
            sentences.append(f"The episode {episode!r} was not fully taken in ({why}).")
        if len(failed) > NAMED_FAILURES:
            sentences.append(f"That holds for {len(failed):,} episodes in all.")
        if error := self.progress.consolidation_error:
            sentences.append(f"The last consolidation failed ({error}).")
        return " ".join(sentences)

    def peek(self, asking: Asking, query: Filled | None) -> Recall:
        """Read the memory as it stands, and journal nothing."""
        self._check_view(asking)
        if self._program.read_may_keep:
            self.save(WORTH_SAVING)
            if not self._memory:  # saving failed, and closed it
                self.settle()
            self._tainted = True
        question = asking.question
        now = self._program.shown(question.now, question.utc_offset)
        expires = 0 if forgotten_since(self._journal.run, self._scope, asking.head) else asking.expires
        self._diverged |= self.changes_on_reading
        self.store.origin = Origin(self.progress.head, expires, period=self._program.lookups.period())
        queries = [query] if query else []
        with self._guarded():
            return self._running.recall([question.text], now, [question.earlier], queries, verbatim=not query)[0]

    def save(self, share: float = 0.0, fewest: int = 1) -> None:
        """Save a checkpoint, if the unsaved events are at least `fewest`, and at least that `share` of all."""
        sound = self._memory and not (self.pending or self._hidden_from or self._tainted or self._outdated)
        if sound and self._unsaved >= max(fewest, share * self.progress.applied):
            try:
                with self._guarded():
                    state = self._running.checkpoint()
                checkpoints.save(self._journal, self._scope, self._program.key, self.progress, state or b"")
            except (ModelError, ProgramError, JournalError) as error:
                logger.warning("A scope was not checkpointed, and will be replayed: %s", error)
            self._unsaved = 0

    @property
    def _running(self) -> Memory:
        return cast(Memory, self._memory)

    @property
    def _outdated(self) -> bool:
        return self._diverged or self.store.overtaken

    @property
    def _would_consolidate(self) -> bool:
        return self.progress.unconsolidated and self._program.declaration.consolidates

    def _check_view(self, asking: Asking) -> None:
        if self._journal.first_hidden(self._scope, asking.question.now) != self._hidden_from:
            raise WrongView

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Close the memory after a failure, since it may be half way through an event."""
        try:
            yield
        except Behind:
            raise
        except BaseException:
            self.close()
            raise

    def _refresh(self) -> None:
        """Queue the journal's new events. Where the memory cannot go on, start from a checkpoint or from nothing."""
        if self._memory and not self._outdated and self._absorb(self._journal.since(self._scope, self.progress.head)):
            return
        noted = self.store.noted(f"overran {self._program.key}")
        self._left_out = {int(seq): why or OVERRAN for seq, why in noted.items()}
        if not self._resume():
            self._start()
            self._absorb(self._journal.since(self._scope, 0))

    def _start(self) -> None:
        self.close()
        self.progress, self.pending, self._extractions, self._unsaved = Progress(), deque(), {}, 0
        self._tainted = self._diverged = self.store.overtaken = False
        self.store.origin = Origin(expires=0)
        self._memory = self._program.open(self.store)

    def _resume(self) -> bool:
        """Start from the checkpoint. Return False if there is none that fits."""
        progress, state = checkpoints.load(self._journal, self._scope, self._program.key) or (Progress(), b"")
        if not state or (self._hidden_from and progress.order[0] >= self._hidden_from):
            return False
        events = self._journal.since(self._scope, progress.head)
        if any(event.order < progress.order for event in events if self._applies(event)):
            return False
        self._start()
        self.progress = progress
        with suppress(ProgramError):
            return self._running.restore(state) and self._absorb(events)
        return False

    def _absorb(self, events: Sequence[Event]) -> bool:
        """Queue new events. Return False where they change the past, so that the memory must be built again."""
        if not events:
            return True
        known, self.progress.head = self.progress.head, events[-1].seq
        if known and not all(self._forget(each.body, known) for each in events if each.kind == "forget"):
            return False
        self.pending = deque(sorted([*self.pending, *filter(self._applies, events)], key=attrgetter("order")))
        return not self.pending or self.pending[0].order >= self.progress.order

    def _applies(self, event: Event) -> bool:
        if event.kind == "forget":
            return False
        if event.kind == "write":
            return not (self._hidden_from and event.time and sortable(event.time) >= self._hidden_from)
        if event.seq in self._left_out:
            return False
        return not (self._hidden_from and event.order[0] >= self._hidden_from)

    def _forget(self, forgotten: dict[str, Any], known: int) -> bool:
        """Take a forgotten episode out of the running memory. Return False where only a rebuild can."""
        if forgotten["rebuild"]:
            return False
        if forgotten["seq"] > known:
            return True
        if self.pending or self._hidden_from or self.failures() or not self._program.declaration.deletes:
            return False
        self._tainted, self.store.origin = True, Origin(expires=0)
        with suppress(LimitExceeded):
            outcome = self._running.delete(forgotten["episodes"][0])
            return not (outcome.error or outcome.calls)
        return False

    def _is_for_writing(self, event: Event) -> bool:
        return event.kind == "write" and event.seq not in self._left_out

    def _next_batch(self, deadline: float | None) -> tuple[list[Event], list[Extracted]]:
        """Return the next events that can be applied together, and their items. None if one was just forgotten."""
        if not self._is_for_writing(self.pending[0]):
            return [self.pending[0]], []
        size = 1 if self._to_apply_singly else BATCH
        batch = list(takewhile(self._is_for_writing, islice(self.pending, size)))
        if not self._program.extracts:
            return batch, []
        for event in islice(self.pending, LOOK_AHEAD):
            if self._is_for_writing(event) and event.seq not in self._extractions:
                self._extractions[event.seq] = self._extractor.start(event)
        items: list[Extracted] = []
        for event in batch:
            try:
                items.append(self._extractions[event.seq].result(left_until(deadline)))
            except Forgotten:
                return [], []
            except (Unavailable, TimeoutError, CancelledError) as error:
                if items:
                    break
                self._extractions = {}
                raise Behind(str(error) or "The model did not answer in time.") from None
        return batch[: len(items)], items

    def _apply(self, batch: Sequence[Event], items: Sequence[Extracted]) -> Recall | None:
        first, recall, declaration = batch[0], None, self._program.declaration
        writes = batch if first.kind == "write" else ()
        period = first.body.get("period", 0)
        self.store.origin = Origin(self.progress.head, writes=writes, separable=declaration.deletes, period=period)
        if first.seq in self._left_out:
            self.progress.failed[first.episode] = self._left_out[first.seq]
        elif writes:
            for written in self._running.write([self._program.episode(event) for event in writes], items):
                if problem := written.outcome.error or written.outcome.fault:
                    logger.warning("Writing the episode %s: %s", written.episode.id, problem)
                    self.progress.failed[written.episode.id] = shorten(problem, REASON_CHARS)
            self.progress.unconsolidated = True
        elif first.kind == "consolidate":
            self._consolidate()
            self.progress.unconsolidated = False
        elif declaration.stateful_read:
            recall = self._reread(first.body)
            self.progress.unconsolidated = False
        for _ in batch:
            self._extractions.pop(self.pending.popleft().seq, None)
        self.progress.order = batch[-1].order
        self.progress.applied += len(batch)
        self._unsaved += len(batch)
        self._to_apply_singly = max(0, self._to_apply_singly - 1)
        self.batches += 1
        return recall

    def _consolidate(self) -> None:
        self._running.consolidate()
        for outcome in self._running.consolidations:
            self.progress.consolidation_error = shorten(outcome.error or outcome.fault, REASON_CHARS)
        self._running.consolidations.clear()

    def _reread(self, read: dict[str, Any]) -> Recall:
        earlier = [Message.from_json(each) for each in read.get("earlier", ())]
        now = self._program.shown(parse_time(read["now"]), read.get("utc_offset", 0))
        return self._running.recall([read["question"]], now, [earlier], verbatim=read.get("verbatim", False))[0]

    def _get_past(self, batch: Sequence[Event], error: LimitExceeded | TextRefused) -> None:
        """Leave out from now on an event that cannot be applied, or its scope could never open again."""
        self.close()
        if len(batch) > 1:
            self._to_apply_singly = self.progress.applied + len(batch)
            return
        event = batch[0]
        logger.warning("The %s %s is left out: %s", event.kind, event.episode, error)
        self.store.origin = Origin(writes=batch, extraction=True)
        why = REFUSED if isinstance(error, TextRefused) else OVERRAN  # the error itself may quote another episode
        self.store.note(f"overran {self._program.key} {event.seq}", why)
