"""One scope's running memory, kept in step with its journal. One thread uses it at a time."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from itertools import islice, takewhile
from math import ceil
from operator import attrgetter
from typing import Any, cast

from ...chat import Message
from ...errors import LimitExceeded, ModelError, ProgramError, TextRefused, Unavailable
from ...memory import Extracted, Memory, Recall
from ...text import shorten
from ..failures import JournalError
from ..records import checkpoints
from ..records.checkpoints import Progress
from ..records.scope_store import Origin
from ..store.events import Event, Order, forgotten_since, parse_time, sortable
from .any_order import takes_any_order
from .background import left_until
from .extraction import Extractor, Forgotten
from .program import ServedProgram

logger = logging.getLogger("mstar")
BATCH = 64
LOOK_AHEAD = 4 * BATCH  # extractions that are started before their turn
WORTH_SAVING = 0.01  # of a scope's events; fewer are replayed faster than the whole is saved
REASON_CHARS = 300
OVERRAN, REFUSED = "The program overran its time or memory", "The embedder refused its text"


class Behind(Unavailable):
    """An episode's extraction has failed or is late. The memory is sound, as far as it has come."""


class Replay:
    def __init__(self, program: ServedProgram, extractor: Extractor, scope: str) -> None:
        self.store = program.store(scope)
        self.progress = Progress()
        self.pending: deque[Event] = deque()  # known, and not yet applied
        self.batches = 0
        self._program, self._journal, self._extractor, self._scope = program, program.journal, extractor, scope
        self._memory: Memory | None = None
        self._any_order = takes_any_order(program.source)
        self._hidden_from: str | None = None
        self._held_before: str | None = None  # the view that the running memory has, until it is moved to that one
        self._clock: tuple[int, datetime | None] = (0, None)  # the last episode's time, as of an event
        self._before_future = 0  # the events in a checkpoint that stops short of those dated in the future
        self._extractions: dict[int, Future[Extracted]] = {}
        self._left_out: dict[int, str] = {}  # why, by the event's number
        self._to_apply_singly = 0  # to find which of a batch must be left out
        self._unsaved = 0
        self._saving_failed = False
        self._tainted = False  # `delete` or `read` may have left words behind, which no checkpoint may carry
        self._diverged = False  # it has changed in a way that the journal does not hold

    def close(self) -> None:
        memory, self._memory = self._memory, None
        if memory:
            memory.close()

    def hide_from(self, time: str | None) -> None:
        """Make this a view of the past before `time`, which is never journaled or saved."""
        if time != self._hidden_from and not self._any_order:
            self.close()
        self._hidden_from = time

    def catch_up(self, deadline: float | None = None, until: int | None = None) -> Recall | None:
        """Apply what is new, through the event `until`, and return that event's recall if it is a read."""
        with self._guarded():
            self._refresh()
            while self.pending:
                self._save_before_the_future()
                batch, items = self._next_batch(deadline) if self._memory else ([], [])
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

    def failures(self) -> str:
        return self.progress.failures()

    def save(self, share: float = 0.0, fewest: int = 1) -> None:
        """Save a checkpoint, if the unsaved events are at least `fewest`, and at least that `share` of all."""
        if not (self._before_future and _is_future(self.progress.order) and self._few_past_the_present):
            self._save(share, fewest, waiting=0)

    def _save(self, share: float, fewest: int, waiting: int) -> None:
        if not self._memory or self._hidden_from or self._tainted or self._outdated:
            return
        try:
            with self._guarded():
                unheard = self._any_order and forgotten_since(self._journal.run, self._scope, self.progress.head)
                if unheard and not self._absorb(self._news()):
                    self.close()
                    return
                if len(self.pending) > waiting or self._unsaved < max(fewest, share * self.progress.applied):
                    return
                state = self._running.checkpoint() or b""
            key = self._program.key
            checkpoints.save(self._journal, self._scope, key, self.progress, state, any_order=self._any_order)
        except (ModelError, ProgramError, JournalError) as error:
            logger.warning("A scope was not checkpointed, and will be replayed: %s", error)
            self._saving_failed = True
        self._unsaved = 0

    def _save_before_the_future(self) -> None:
        """Checkpoint ahead of the last few events, if they are dated in the future. Each new write goes before them."""
        crossing = _is_future(self.pending[0].order) and not _is_future(self.progress.order)
        worth_it = len(self.pending) <= BATCH <= self.progress.applied
        if crossing and worth_it and not (self._any_order or self._saving_failed):
            self._before_future = self.progress.applied
            self._save(WORTH_SAVING, 1, waiting=BATCH)

    @property
    def _few_past_the_present(self) -> bool:
        return self.progress.applied - self._before_future <= BATCH

    def _news(self) -> list[Event]:
        return self._journal.since(self._scope, self.progress.head)

    @property
    def _running(self) -> Memory:
        return cast(Memory, self._memory)

    @property
    def _outdated(self) -> bool:
        return self._diverged or self.store.overtaken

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
        if self._memory and not self._outdated and self._move_view() and self._absorb(self._news()):
            return
        noted = self.store.noted(f"overran {self._program.key}")
        self._left_out = {int(seq): why or OVERRAN for seq, why in noted.items()}
        if not self._resume():
            self._start()
            self._absorb(self._news())

    def _start(self) -> None:
        self.close()
        self.progress, self.pending, self._extractions, self._unsaved = Progress(), deque(), {}, 0
        self._held_before, self._before_future, self._clock = self._hidden_from, 0, (0, None)
        self._tainted = self._diverged = self.store.overtaken = False
        self.store.origin = Origin(expires=0)
        self._memory = self._program.open(self.store)

    def _resume(self) -> bool:
        """Start from the checkpoint. Return False if there is none that fits."""
        key = self._program.key
        saved = checkpoints.load(self._journal, self._scope, key, self.store.evicted.checkpoints.get(key))
        progress, state = saved or (Progress(), b"")
        if not state:
            return False
        if not (self._worth_hiding(None) if self._any_order else self._goes_on(progress)):
            return False
        self._start()
        self.progress = progress
        if self._any_order:
            self._held_before = None
        else:
            self._queue(self._journal.later(self._scope, progress.order, progress.head))
        with suppress(ProgramError):
            return self._running.restore(state) and self._move_view() and self._absorb(self._news())
        return False

    def _goes_on(self, progress: Progress) -> bool:
        """Say whether a memory that has come so far is within the view, and before all the new events."""
        if self._hidden_from and progress.order[0] >= self._hidden_from:
            return False
        events = self._journal.since(self._scope, progress.head)
        return all(event.order >= progress.order for event in events if self._applies(event))

    def _worth_hiding(self, held: str | None) -> bool:
        """Say whether fewer episodes must be deleted from the view `held` than would be written to a new memory."""
        wanted, count = self._hidden_from, partial(self._journal.count_between, self._scope)
        return not wanted or count(wanted, held) <= count("", wanted)

    def _move_view(self) -> bool:
        """Write or delete the episodes between the memory's view and the one wanted. Return False to rebuild."""
        held, wanted, head = self._held_before, self._hidden_from, self.progress.head
        if held == wanted:
            return True
        self._held_before = wanted
        if self.pending or self.failures():
            return False
        if held and not (wanted and wanted < held):
            self._queue(self._journal.dated_between(self._scope, held, wanted, head))
            return True
        if not self._worth_hiding(held):
            return False
        hidden = self._journal.dated_between(self._scope, cast(str, wanted), held, head)
        # An episode that is gone from the journal, and not yet from the memory, is deleted with the news.
        return self._delete([event.episode for event in hidden])

    def _absorb(self, events: Sequence[Event]) -> bool:
        """Queue new events. Return False where they change the past, so that the memory must be built again."""
        if not events:
            return True
        known, self.progress.head = self.progress.head, events[-1].seq
        if known and not all(self._forget(each.body, known) for each in events if each.kind == "forget"):
            return False
        self._queue(events)
        return self._any_order or not self.pending or self.pending[0].order >= self.progress.order

    def _queue(self, events: Sequence[Event]) -> None:
        self.pending = deque(sorted([*self.pending, *filter(self._applies, events)], key=attrgetter("order")))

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
        if self.failures() or not self._program.declaration.deletes:
            return False
        if self._any_order:
            self.pending = deque(event for event in self.pending if event.seq != forgotten["seq"])
        elif self.pending or self._hidden_from:
            return False
        return self._delete(forgotten["episodes"])

    def _delete(self, episodes: Sequence[str]) -> bool:
        self._tainted |= not self._any_order
        self._unsaved = max(self._unsaved, ceil(WORTH_SAVING * self.progress.applied))  # its checkpoint has gone
        self.store.origin = Origin(expires=0)
        with suppress(LimitExceeded):
            return not any(outcome.error or outcome.calls for outcome in self._running.delete_all(episodes))
        return False

    def _is_for_writing(self, event: Event) -> bool:
        return event.kind == "write" and event.seq not in self._left_out

    def _next_batch(self, deadline: float | None) -> tuple[list[Event], list[Extracted]]:
        """Return the next events that can be applied together, and their items. None if one was just forgotten."""
        if not self._is_for_writing(self.pending[0]):
            return [self.pending[0]], []
        size = 1 if self._to_apply_singly else BATCH
        batch = list(takewhile(self._is_for_writing, islice(self.pending, size)))
        batch = [event for event in batch if not _is_future(event.order)] or batch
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
        self.progress.order = max(self.progress.order, batch[-1].order)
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


def _is_future(order: Order) -> bool:
    return order[0] > sortable(datetime.now(UTC).replace(tzinfo=None))
