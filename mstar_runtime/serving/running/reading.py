"""A read: exactly as it was scored, or as well as can be done in the time that it has."""

import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

from ...agent import Filled
from ...contract import Outcome
from ...errors import Filtered, ModelError, ProgramError, RequestFault, Unreadable
from ...memory import Recall, dated
from ..failures import JournalError
from ..inputs import Question
from ..records.recalls import Recalls
from ..records.scope_store import Origin
from ..store.events import Event
from . import word_search
from .background import Background
from .live import Asking, Behind, LiveScope, WrongView
from .program import ServedProgram
from .scopes import Scopes

logger = logging.getLogger("mstar")
T = TypeVar("T")

# The share of the timeout by which each step must have ended.
QUERY_BY, EXTRACTION_BY, SEARCH_BY, STORE_BY = 0.6, 0.7, 0.85, 0.95
RECALL_SECONDS = 30.0  # clients, and MCP's above all, give up after about a minute
STORE_SECONDS = 1.0  # that the store is given however short the timeout, since without it there is nothing to recall
RECORD_LEAST, RECORD_MOST = 0.05, 2.0  # seconds that a finished recall waits to be recorded
WORDS_LEAST = 0.5  # seconds to fetch episodes by, since a slightly late recall is better than an empty one
WORD_SEARCH_EPISODES = 2_000
FAILED_EPISODES = 200  # the newest of those that the program could not take in are searched by their words
THREADS = 64


@dataclass(frozen=True)
class Recalled:
    id: str  # for `feedback`
    text: str
    sources: tuple[str, ...]  # ids of episodes, where the program cites them
    prompt: str  # the text, the standing knowledge and the instruction, as they were scored
    degraded: str  # nothing, or why this is not the recall that was scored
    version: str = ""  # such as support@2, in a deployment


class Reader:
    def __init__(self, program: ServedProgram, scopes: Scopes, recalls: Recalls, version: str) -> None:
        self._program, self._scopes, self._recalls, self._version = program, scopes, recalls, version
        # Each kind of step has threads of its own, so that a stuck one leaves the others theirs.
        self._queries, self._searches = Background(THREADS), Background(THREADS)
        self._store_reads, self._records = Background(THREADS), Background(THREADS)

    def begin(self, scope: str, question: Question) -> Asking:
        journal = self._program.journal
        hidden_from = journal.first_hidden(scope, question.now)
        return Asking(scope, question, journal.head(scope), hidden_from, self._recalls.expiry())

    def exactly(self, asking: Asking) -> Recall:
        return self._exactly(asking)[0]

    def _exactly(self, asking: Asking) -> tuple[Recall, Recall]:
        try:
            query = self._query(asking)
        except RequestFault as fault:
            raise Unreadable(str(fault)) from None
        return self._in_view(asking, None, partial(self._read, asking, query))

    def answer(self, asking: Asking) -> str:
        own, whole = self._exactly(asking)
        if whole != own:
            with suppress(Filtered):  # the model may refuse again the text that it refused to extract
                return self._answer_from(whole, asking)
        return self._answer_from(own, asking)

    def _answer_from(self, recall: Recall, asking: Asking) -> str:
        store = self._program.store(asking.scope, Origin(asking.head, asking.expires))
        agent, messages = self._program.models(store).agent, dated(asking.question.messages, recall)
        return agent.answer(self._program.declaration, messages, recall.context).text.strip()

    def in_time(self, scope: str, question: Question, timeout: float) -> Recalled:
        """Recall within `timeout` seconds, and record it. Late work goes on, so the next read finds it done."""
        _ = self._program.declaration  # even an empty recall needs it, so the sandbox's first start is not timed
        started = time.monotonic()
        store_by = started + STORE_BY * max(timeout, STORE_SECONDS)
        try:
            asking = self._store_reads.by(store_by, partial(self.begin, scope, question))
            recall, degraded = self._best(asking, started, timeout, store_by)
        except (JournalError, TimeoutError) as error:
            why = str(error) or "The store did not answer in time."
            return self._recalled(
                self._nothing(question), f"Nothing was recalled, and the recall was not recorded. {why}"
            )
        recalled = self._recalled(recall, degraded)
        if problem := self._record(recalled, asking, started, store_by):
            return replace(recalled, degraded=f"{degraded} {problem}".strip())
        return recalled

    def _recalled(self, recall: Recall, degraded: str) -> Recalled:
        prompt = self._program.prompt(recall)
        return Recalled(uuid.uuid4().hex, recall.context, recall.sources, prompt, degraded, self._version)

    def _record(self, recalled: Recalled, asking: Asking, started: float, deadline: float) -> str:
        """Store a recall for its feedback. Return why that failed, or nothing."""
        now = time.monotonic()
        body = {
            "text": recalled.text,
            "sources": recalled.sources,
            "degraded": bool(recalled.degraded),
            "version": recalled.version,
            "milliseconds": round(1_000 * (now - started), 1),
            "head": asking.head,
            "feedback": None,
        }
        keep = partial(self._recalls.keep, recalled.id, asking.scope, asking.head, asking.question, body)
        try:
            self._records.by(min(max(deadline, now + RECORD_LEAST), now + RECORD_MOST), keep)
        except JournalError as error:
            return f"The recall was not recorded, so it can take no feedback. {error}"
        except TimeoutError:
            return "The recall was not recorded in time, so feedback on it may be refused."
        return ""

    def _best(self, asking: Asking, started: float, timeout: float, store_by: float) -> tuple[Recall, str]:
        """Return the best recall that can be had in time, and why it is degraded."""
        query_by, extraction_by, search_by = (started + each * timeout for each in (QUERY_BY, EXTRACTION_BY, SEARCH_BY))
        query, reason = None, ""
        try:
            if self._program.writes_queries:
                query = self._queries.by(query_by, partial(self._query, asking))
        except (ModelError, JournalError, TimeoutError) as error:
            reason = f"It searched with the question itself. {str(error) or 'The model did not answer in time.'}"
        try:
            search = partial(self._search, asking, query, extraction_by)
            recall, behind = self._searches.by(search_by, partial(self._in_view, asking, search_by, search))
        except (ModelError, JournalError, TimeoutError) as error:
            why = str(error) or "The memory was not ready in time."
            return self._by_words(asking, store_by), f"It matched the question's words, without the program. {why}"
        return recall, f"{reason} {behind}".strip()

    def _query(self, asking: Asking) -> Filled | None:
        if not self._program.writes_queries:
            return None
        declaration, question = self._program.declaration, asking.question
        replayed = declaration.stateful_read and not asking.hidden_from
        store = self._program.store(asking.scope, Origin(asking.head, None if replayed else asking.expires))
        now = self._program.shown(question.now, question.utc_offset)
        return self._program.models(store).agent.query(declaration, question.text, question.earlier, now)

    def _in_view(self, asking: Asking, deadline: float | None, work: Callable[[LiveScope], T]) -> T:
        while True:
            hidden_from = self._program.journal.first_hidden(asking.scope, asking.question.now)
            with suppress(WrongView), self._scopes.open(asking.scope, hidden_from, deadline) as live:
                return work(live)

    def _read(self, asking: Asking, query: Filled | None, live: LiveScope) -> tuple[Recall, Recall]:
        """Return the program's recall, and the same with the episodes that it lacks. The log says why it does."""
        recall = self._recall(live, asking, query, None)
        if failures := live.failures():
            logger.warning("Reading a scope: %s", failures)
        return recall, self._with_failed(recall, asking, live)

    def _search(
        self, asking: Asking, query: Filled | None, extraction_by: float | None, live: LiveScope
    ) -> tuple[Recall, str]:
        room = self._program.context_chars
        try:
            recall, reason = self._recall(live, asking, query, extraction_by), ""
        except Behind as behind:
            if live.changes_on_reading:
                raise
            reason = f"Episodes that are not yet extracted are given as they were written. {behind}"
            waiting = [event for event in reversed(live.pending) if event.kind == "write"]
            recall = _checked(live.peek(asking, query))
            recall = self._with_episodes(recall, asking, waiting, max(room // 2, room - len(recall.context) - 1))
        return self._with_failed(recall, asking, live), f"{reason} {live.failures()}".strip()

    def _recall(self, live: LiveScope, asking: Asking, query: Filled | None, deadline: float | None) -> Recall:
        if not asking.head and self._program.blank_when_empty:
            return self._nothing(asking.question)
        return _checked(live.recall(asking, query, deadline))

    def _nothing(self, question: Question) -> Recall:
        return Recall(None, Outcome(""), "", self._program.shown(question.now, question.utc_offset))

    def _with_failed(self, recall: Recall, asking: Asking, live: LiveScope) -> Recall:
        """Add the episodes that the program could not take in, in the room that it leaves."""
        if not live.progress.failed:
            return recall
        failed = islice(reversed(live.progress.failed), FAILED_EPISODES)
        events = [event for each in failed if (event := self._program.journal.episode(asking.scope, each))]
        return self._with_episodes(recall, asking, events, self._program.context_chars - len(recall.context) - 1)

    def _with_episodes(self, recall: Recall, asking: Asking, newest_first: list[Event], chars: int) -> Recall:
        """Add up to `chars` of episodes as they were written, those that share most with the question first."""
        text, sources = word_search.best(asking.question.text, newest_first, chars)
        if not text:
            return recall
        kept = recall.context[: max(0, self._program.context_chars - len(text) - 1)]
        context, cited = "\n".join(filter(None, [kept, text])), tuple(dict.fromkeys([*recall.sources, *sources]))
        return replace(recall, context=context, outcome=Outcome(context, sources=cited))

    def _by_words(self, asking: Asking, deadline: float) -> Recall:
        now = asking.question.now
        newest = partial(self._program.journal.episodes, asking.scope, WORD_SEARCH_EPISODES, newest_first=True)
        episodes = self._store_reads.by(max(deadline, time.monotonic() + WORDS_LEAST), newest)
        seen = [event for event in episodes if not (now and event.time and event.time >= now)]
        text, sources = word_search.best(asking.question.text, seen, self._program.context_chars)
        return Recall(None, Outcome(text, sources=sources), text, self._program.shown(now, asking.question.utc_offset))


def _checked(recall: Recall) -> Recall:
    if recall.outcome.fault:
        raise Unreadable(recall.outcome.fault)
    if recall.outcome.error:
        raise ProgramError(recall.outcome.error)
    return recall
