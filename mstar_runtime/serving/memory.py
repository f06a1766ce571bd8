"""The memory that an exported package offers. It runs the program exactly as an evaluation does."""

import asyncio
import logging
import os
import time as clock
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import asdict, fields, replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, ClassVar, ParamSpec, Self, TypeVar

from ..analysis import uses_metadata
from ..masking import SECRETS, Masker
from . import inputs
from .failures import BadType, BadValue, JournalError, NotAScope, unknown_episode
from .inputs import Name, OptionalName, Question, Text, Time
from .journal import Journal
from .models import Choice
from .records import forgetting
from .records.recalls import DAYS, Recalls
from .running import builds, forks
from .running.background import Background
from .running.extraction import Extractor
from .running.follower import Follower
from .running.live import Asking
from .running.program import ServedProgram
from .running.reading import RECALL_SECONDS, Reader, Recalled
from .running.scopes import Scopes
from .scored import ScoredWith
from .store.base import FORMAT
from .store.events import StoredEpisode, StoredRecall

logger = logging.getLogger("mstar")
OPEN_SCOPES = 32
ASYNC_READS = 256  # at once; more wait their turn
CHECK_SECONDS, CHECK_CHARS = 1.0, 16_000  # how often `check` writes, and about as much as an episode with its indexes

P = ParamSpec("P")
T = TypeVar("T")


class _Parts:
    """All that has threads, locks or sandboxes, and so belongs to one process."""

    def __init__(self, program: ServedProgram, recalls: Recalls, room: int, version: str) -> None:
        self.program, self.extractor = program, Extractor(program)
        self.scopes = Scopes(program, self.extractor, room)
        self.follower = Follower(program, self.extractor, self.scopes)
        self.reader = Reader(program, self.scopes, recalls, version)
        self.async_reads = Background(ASYNC_READS)
        forks.wait_for(self.follower)


def _in_a_thread(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(method)
    async def twin(*arguments: Any, **options: Any) -> Any:
        memory, *rest = arguments
        return await asyncio.to_thread(getattr(memory, method.__name__), *rest, **options)  # a subclass's, if any

    return twin


def _in_a_reading_thread(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make the twin of a method that waits for a model. It takes none of the loop's few threads, which writes need."""

    @wraps(method)
    async def twin(*arguments: Any, **options: Any) -> Any:
        memory, *rest = arguments
        return await memory._parts.async_reads.awaited(partial(getattr(memory, method.__name__), *rest, **options))

    return twin


class ServedMemory:
    """A program's memory over a journal. It is safe to share between threads, and on both sides of a `fork()`."""

    source: ClassVar[str]
    scored: ClassVar[ScoredWith]
    choose: ClassVar[Callable[..., Choice]] = Choice
    version: ClassVar[str] = ""  # such as support@2, in a deployment

    def __init__(
        self,
        path: str | Path = ":memory:",
        *,
        scope: OptionalName = ...,
        max_open_scopes: int = OPEN_SCOPES,
        keep_recalls_days: float | None = None,
        mask: str = SECRETS,
        **models: Any,
    ) -> None:
        """Open the store at `path`, which may be a PostgreSQL address.

        `scope` holds the memory to one user: its calls may then leave `scope` out, and can name no other.
        `mask` is secrets, personal or none: what is replaced before a text is stored or sent to a model.
        `models` are model, base_url, api_key, embedding_model, azure_api_version and sources.
        """
        if unknown := models.keys() - {each.name for each in fields(Choice)}:
            raise TypeError(f"Memory has no argument `{min(unknown)}`.")
        if path == "":
            raise BadValue('`path` is empty. Name a file or a database, or give ":memory:" to keep nothing.')
        self.scope: str | None = None
        if scope is not ...:
            self.scope = self._scope(scope)
        self._choice, self._room = type(self).choose(**models), max_open_scopes
        self._masker = Masker(mask)
        days = _recall_days(keep_recalls_days)
        self._journal = Journal(path)
        self._recalls = Recalls(self._journal, days)
        self._checked, self._closed = -CHECK_SECONDS, False
        self._by_process: dict[int, _Parts] = {}  # a child keeps its parent's, so that nothing of them is finalised
        try:
            program = self._parts.program
            self._journal.note_agent(program.model.name)
            builds.check(program, self._parts.extractor, warn=not self.version)  # a deployment builds its own
            self._recalls.sweep_if_due()
            if days != DAYS and program.declaration.stateful_read:
                logger.warning("This program learns from its reads, so it keeps each question until `forget`.")
        except BaseException:
            self._journal.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def masked(self) -> dict[str, int]:
        """Count what has been masked since this memory was opened, by kind."""
        return dict(self._masker.counts)

    def warm_up(self) -> None:
        """Start the program once, so that the first recall need not. Raise ProgramError if it cannot start."""
        _ = self._parts.program.declaration

    def check(self) -> None:
        """Raise JournalError unless the store can be both read and written."""
        self._journal.scopes(1)
        if clock.monotonic() - self._checked >= CHECK_SECONDS:
            with self._journal.database.transaction(durable=False) as run:
                self._journal.note("check", os.urandom(CHECK_CHARS // 2).hex(), run)  # an equal value is not written
            self._checked = clock.monotonic()

    def close(self, timeout: float | None = None) -> None:
        """Finish the work behind the writes, unless it stalls or takes longer, and checkpoint the open scopes."""
        try:
            if parts := self._by_process.get(os.getpid()):
                parts.follower.stop(timeout)
                parts.scopes.close()
        finally:
            self._closed = True
            self._journal.close()

    def write(
        self,
        text: Text,
        scope: OptionalName = ...,
        *,
        time: Time = None,
        outcome: str | None = None,
        id: Name | None = None,  # noqa: A002
        metadata: Mapping[str, Any] | None = None,
    ) -> str:
        """Return the episode's id once it is durable, before any model is called. With no `time`, it is dated now.

        Every later read sees it. If the program cannot take it in, each recall says so in `degraded`.
        """
        item = {"text": text, "time": time, "outcome": outcome, "id": id, "metadata": metadata}
        return self.write_many([item], scope)[0]

    def write_many(self, items: Iterable[Mapping[str, Any]], scope: OptionalName = ...) -> list[str]:
        """Store all the items or none, and return their ids. Each item has `write`'s arguments."""
        if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
            raise BadType(f"`items` must be a list of mappings, not {type(items).__name__}.")
        given = [inputs.item(item, scope) for item in items]
        episodes = [(self._scope(whose), key, self._masked(body)) for whose, key, body in given]
        parts = self._parts
        if parts.program.extracts:
            parts.program.model.check_chosen()
        self._recalls.sweep_if_due()
        events = self._journal.write(episodes)
        parts.follower.follow(events)
        return [event.episode for event in events]

    def update(
        self,
        id: Name,  # noqa: A002
        text: Text | None = None,
        scope: OptionalName = ...,
        *,
        time: Time = None,
        outcome: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        """Change an episode. What is not given stays as it was. Raise KeyError for an unknown episode."""
        name, body = self._scope(scope), inputs.episode("" if text is None else text, time, outcome, metadata)
        given = {"text": text, "time": time, "utc_offset": time, "outcome": outcome, "metadata": metadata}
        changes = self._masked({key: body[key] for key, value in given.items() if value is not None})
        if not changes:
            raise BadValue("Give `text`, `time`, `outcome` or `metadata`.")
        program = self._parts.program
        blind = "" if uses_metadata(program.source) else program.key
        event, evicted = forgetting.replace(self._journal, name, inputs.name(id, "id"), changes, blind)
        if event:
            self._parts.follower.rebuild(name, evicted)
            self._parts.follower.follow([event])
        self._journal.database.scrub(0)

    def recall(
        self, question: Text, scope: OptionalName = ..., *, now: Time = None, timeout: float | None = None
    ) -> Recalled:
        """Recall what bears on a question, within `timeout` seconds or else 30.

        If a model or the store is down or too slow, do without it, and say so in `degraded`.
        """
        seconds = RECALL_SECONDS if timeout is None else inputs.amount(timeout, "timeout")
        if self._closed:
            raise JournalError("This memory is closed.")
        asked = self._question(question, now)
        return self._parts.reader.in_time(self._scope(scope), asked, seconds)

    def read(self, question: Text, scope: OptionalName = ..., *, now: Time = None) -> str:
        """Return the context that the agent would be shown. It never degrades, so an outage raises ModelError."""
        return self._parts.reader.exactly(self._begin(question, scope, now)).context

    def answer(self, question: Text, scope: OptionalName = ..., *, now: Time = None) -> str:
        """Return the agent's answer. `question` may be a list of chat messages that ends with the user's."""
        return self._parts.reader.answer(self._begin(question, scope, now))

    def feedback(
        self,
        recall_id: Name,
        answer: str | None = None,
        helpful: bool | None = None,
        *,
        given: str | None = None,
        comment: str | None = None,
    ) -> None:
        """Record the right `answer`, or whether a recall helped. Raise KeyError for a recall that is not kept.

        `given` is the answer that the agent gave, and `comment` is what a person said of it.
        """
        if helpful is not None and not isinstance(helpful, bool):
            raise BadType(f"`helpful` must be True or False, not {type(helpful).__name__}.")
        texts = {"answer": answer, "given": given, "comment": comment}
        parts = {key: inputs.optional_text(text, key) for key, text in texts.items()} | {"helpful": helpful}
        if not (said := {key: value for key, value in parts.items() if value is not None}):
            raise BadValue("Give `answer` or `helpful`, or else `given` or `comment`.")
        self._heard(*self._recalls.give_feedback(inputs.name(recall_id, "recall_id"), self._masked(said), self.scope))

    def _heard(self, before: StoredRecall, after: StoredRecall) -> None:
        """Let a host count a recall's feedback, which may take the place of earlier feedback."""

    def forget(self, scope: OptionalName = ..., episode: OptionalName = ...) -> bool:
        """Erase one episode, or the whole scope if `episode` is left out. The scope's recalls and feedback go too.

        Afterwards the text is in neither the answers nor the file. Returns False if the scope had no episode.
        Raises KeyError for an unknown episode, and NotForgotten where it must be called again.
        """
        if episode is None:
            raise BadType("`episode` is None. Give an episode's id, or leave `episode` out to forget the whole scope.")
        name, key = self._stored_scope(scope), None if episode is ... else inputs.name(episode, "episode")
        found = bool(self._journal.episodes(name, 1))
        evicted = forgetting.forget(self._journal, name, key)
        self._parts.scopes.discard(name, only_past=key is not None)
        self._parts.follower.rebuild(name, evicted)
        forgetting.finish(self._journal, name, key)
        if key is None and forgetting.only_an_episode(self._journal, name):
            words = f"{name!r} is an episode, not a scope. To forget it, give its scope and episode={name!r}."
            if not name.isdecimal():  # users and episodes that are both numbered share names as a matter of course
                raise NotAScope(words)
            logger.warning(words)
        return found

    def scopes(self, limit: int | None = None, offset: int = 0) -> list[str]:
        """List those that have an episode, by name. A memory that is held to a scope lists no other."""
        limit, offset = inputs.page(limit, offset)
        if self.scope is None:
            return self._journal.scopes(limit, offset)
        own = [self.scope] if self._journal.episodes(self.scope, 1) else []
        return own[offset:][:limit]

    def episodes(self, scope: OptionalName = ..., limit: int | None = None, offset: int = 0) -> list[StoredEpisode]:
        """List a scope's episodes in the order in which the program sees them."""
        events = self._journal.episodes(self._stored_scope(scope), *inputs.page(limit, offset))
        return [event.stored for event in events]

    def episode(self, id: Name, scope: OptionalName = ...) -> StoredEpisode:  # noqa: A002
        name, key = self._stored_scope(scope), inputs.name(id, "id")
        if (event := self._journal.episode(name, key)) is None:
            raise unknown_episode(name, key)
        return event.stored

    def export(self, scope: OptionalName = ...) -> dict[str, Any]:
        """Return all that is kept of one user, as JSON, but for vectors and checkpoints, which are made from it."""
        name = self._stored_scope(scope)
        return {
            "format": FORMAT,
            "scope": name,
            "episodes": [asdict(each) | {"time": each.time and each.time.isoformat()} for each in self.episodes(name)],
            "recalls": [{"id": each.id, "time": each.time, **each.body} for each in self._journal.recalls(name)],
            "reads": [event.body for event in self._journal.since(name, 0) if event.kind == "read"],
            "replies": self._parts.program.store(name).replies(),
            "forgotten": forgetting.record(self._journal, name),
        }

    aclose = _in_a_thread(close)
    awrite = _in_a_thread(write)
    awrite_many = _in_a_thread(write_many)
    aupdate = _in_a_thread(update)
    arecall = _in_a_reading_thread(recall)
    aread = _in_a_reading_thread(read)
    aanswer = _in_a_reading_thread(answer)
    afeedback = _in_a_thread(feedback)
    aforget = _in_a_thread(forget)
    ascopes = _in_a_thread(scopes)
    aepisodes = _in_a_thread(episodes)
    aepisode = _in_a_thread(episode)
    aexport = _in_a_thread(export)

    @property
    def _parts(self) -> _Parts:
        if (pid := os.getpid()) not in self._by_process:
            program = ServedProgram(self.source, self.scored, self._journal, self._choice)
            self._by_process.setdefault(pid, _Parts(program, self._recalls, self._room, self.version))
        return self._by_process[pid]

    def _scope(self, given: object) -> str:
        """Return whose memory a call is about. Refuse a missing or blank scope, and any but the one it is held to."""
        if given is ...:
            if self.scope is None:
                raise BadType(
                    "`scope` is missing. Say whose memory it is, or open Memory(path, scope=...) for one user."
                )
            return self.scope
        name = inputs.any_name(given, "scope")
        if not name.strip():
            raise BadValue("`scope` is empty. Give the id of the user whose memory it is.")
        if self.scope not in (None, name):
            raise BadValue(f"This memory is held to the scope {self.scope!r}, and cannot use {name!r}.")
        return name

    def _stored_scope(self, given: object) -> str:
        """Return the scope to list, export or forget. It may be a blank one that an earlier release stored."""
        if self.scope is None and isinstance(given, str) and not given.strip():
            name = inputs.any_name(given, "scope")
            if self._journal.head(name) or self._journal.recalls(name):
                return name
        return self._scope(given)

    def _question(self, question: Text, now: Time) -> Question:
        asked = inputs.question(question, now)
        return replace(asked, messages=tuple(map(self._masker.message, asked.messages)))

    def _begin(self, question: Text, scope: OptionalName, now: Time) -> Asking:
        asked, name = self._question(question, now), self._scope(scope)
        self._recalls.sweep_if_due()
        return self._parts.reader.begin(name, asked)

    def _masked(self, body: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self._masker.json(value) for key, value in body.items()}


def _recall_days(given: float | None) -> float:
    if given is not None:
        return inputs.amount(given, "keep_recalls_days")
    try:
        return inputs.amount(float(os.environ.get("MSTAR_KEEP_RECALLS_DAYS") or DAYS), "MSTAR_KEEP_RECALLS_DAYS")
    except ValueError:
        raise ValueError("MSTAR_KEEP_RECALLS_DAYS must be a number of days, 0 or more.") from None
