"""One scope's model replies and embeddings. Each is stored with what it came from, so that forgetting can find it."""

import hashlib
import json
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from ...calls.call_store import NoStore
from ...chat import Embedder, Reply, Request, Usage
from ..failures import JournalError
from ..journal import Journal
from ..store.base import Run
from ..store.events import Event, forgotten_since
from .checkpoints import Saved

_KEYS_AT_ONCE = 500
# Where two have made the same thing, the first stays. What a read made no longer expires once the memory rests on it.
_KEEP_FIRST = (
    "ON CONFLICT (scope, key) DO UPDATE SET since = excluded.since, after = excluded.after, expires = NULL "
    "WHERE {0}.expires IS NOT NULL AND excluded.expires IS NULL"
)


@dataclass(frozen=True)
class Origin:
    """What the calls that are now being made may hold."""

    head: int = 0  # anything up to this event
    expires: int | None = None  # a read's words, which are kept until then; 0 keeps nothing
    writes: Sequence[Event] = ()  # the episodes that are being written
    separable: bool = False  # a program that can delete an episode embeds each by itself
    extraction: bool = False  # nothing but the one of `writes`
    period: int = 0  # in which a read was made, for its lookups

    def of_reply(self) -> tuple[int, int]:
        """Return the first and the last event that a reply may hold something of."""
        return (self.writes[0].seq, self.writes[0].seq) if self.extraction else (0, self.head)

    def of_vector(self, text: str) -> tuple[int, int]:
        if own := next((event.seq for event in self.writes if text in event.body["text"]), None):
            return own, own
        numbers = [event.seq for event in self.writes]
        return (min(numbers), max(numbers)) if numbers and self.separable else (0, self.head)


@dataclass
class EvictedReplies:
    """What a forgetting took out, in case it quoted the text. Whatever the rest asks for again did not."""

    replies: dict[str, str] = field(default_factory=dict)
    vectors: dict[str, bytes] = field(default_factory=dict)
    checkpoints: dict[str, Saved] = field(default_factory=dict)  # by program; each still holds the episode

    def __bool__(self) -> bool:
        return bool(self.replies or self.vectors or self.checkpoints)

    def __or__(self, other: "EvictedReplies") -> "EvictedReplies":
        checkpoints = self.checkpoints | other.checkpoints
        return EvictedReplies(self.replies | other.replies, self.vectors | other.vectors, checkpoints)


class NotStored(Exception):
    """A store that is `stored_only` has no reply to the request."""


class ScopeStore(NoStore):
    """Serves as a door's call store, and as an embedder. What it stores is filed under its present `origin`."""

    namespace = "journal"

    def __init__(
        self,
        journal: Journal,
        scope: str,
        embedder: Embedder,
        embedder_name: str,
        evicted: Mapping[str, EvictedReplies],
    ) -> None:
        self.origin = Origin()
        self._evicted = evicted  # by scope, while it is being rebuilt
        self.stored_only = False  # `find` raises NotStored, so that no model is called
        self.overtaken = False  # a reply was used but not stored, because of a forgetting
        self._journal, self._scope, self._embedder, self._embedder_name = journal, scope, embedder, embedder_name

    @property
    def evicted(self) -> EvictedReplies:
        return self._evicted.get(self._scope) or EvictedReplies()

    def has(self, key: str) -> bool:
        return bool(self._find("replies", "body", [key], self.evicted.replies))

    def find(self, key: str, request: Request) -> Reply | None:
        if found := self._find("replies", "body", [key], self.evicted.replies):
            body, settled = found[key]
            return _reply(body if settled else self._keep_reply(key, request.stage, body))
        if self.stored_only:
            raise NotStored
        return None

    def settle(self, ticket: int, key: str, request: Request, reply: Reply | None, **details: object) -> Reply | None:
        if not (reply and details["keep"]):
            return reply
        usage = asdict(reply.usage)
        del usage["tier"]  # an older package that shares the journal would fail on it
        body = self._journal.encoded({"text": reply.text, "usage": usage})
        return _reply(self._keep_reply(key, request.stage, body))

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        keys = [f"{self._embedder_name} {hashlib.sha256(text.encode()).hexdigest()[:32]}" for text in texts]
        wanted = dict(zip(keys, texts, strict=True))
        found = self._find("vectors", "vector", list(wanted), self.evicted.vectors)
        if missing := [key for key in wanted if key not in found]:
            fresh = self._embedder.embed([wanted[key] for key in missing])
            found |= {key: (array("f", vector).tobytes(), False) for key, vector in zip(missing, fresh, strict=True)}
        self._keep_vectors([(key, wanted[key], vector) for key, (vector, settled) in found.items() if not settled])
        return [array("f", found[key][0]).tolist() for key in keys]

    def replies(self) -> list[dict[str, str]]:
        sql = "SELECT stage, body FROM replies WHERE scope = ? AND stage != 'note' ORDER BY after, key"
        return [{"stage": stage, "text": _reply(body).text} for stage, body in self._journal.run(sql, self._scope)]

    def note(self, key: str, text: str) -> None:
        """Store a failure that a replay must meet again without paying for it. It is forgotten as a reply is."""
        self._keep_reply(f"note {key}", "note", self._journal.encoded({"text": text, "usage": {}}))

    def noted(self, prefix: str) -> dict[str, str]:
        """Return the notes whose keys start with `prefix` and a space, by the rest of their keys."""
        sql = "SELECT key, body FROM replies WHERE scope = ? AND key > ? AND key < ?"
        rows = self._journal.run(sql, self._scope, f"note {prefix} ", f"note {prefix}!")
        return {key.removeprefix(f"note {prefix} "): _reply(body).text for key, body in rows}

    def _find(
        self, table: str, column: str, keys: list[str], evicted: Mapping[str, Any]
    ) -> dict[str, tuple[Any, bool]]:
        """Return each key's value, and whether it is already stored for as long as it is now needed."""
        found = {key: (evicted[key], False) for key in keys if key in evicted}
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            some = keys[start : start + _KEYS_AT_ONCE]
            sql = (
                f"SELECT key, {column}, expires FROM {table} WHERE scope = ? AND key IN ({', '.join('?' * len(some))})"
            )
            for key, value, expires in self._journal.run(sql, self._scope, *some):
                found[key] = value, expires is None or self.origin.expires is not None
        return found

    def _keep_reply(self, key: str, stage: str, body: str) -> str:
        """Store a reply, and return the body that counts, which another process may have stored first."""
        if self.origin.expires == 0:
            return body
        with self._optional_for_a_read(), self._journal.database.transaction(self._scope, durable=False) as run:
            if self._outdated(run):
                self.overtaken |= self.origin.expires is None
                return body
            row = (self._scope, key, stage, *self.origin.of_reply(), self.origin.expires, body)
            run(f"INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?) {_KEEP_FIRST.format('replies')}", *row)
            return str(run("SELECT body FROM replies WHERE scope = ? AND key = ?", self._scope, key)[0][0])
        return body

    def _keep_vectors(self, vectors: Sequence[tuple[str, str, bytes]]) -> None:
        if not vectors or self.origin.expires == 0:
            return
        sql = f"INSERT INTO vectors VALUES (?, ?, ?, ?, ?, ?, ?) {_KEEP_FIRST.format('vectors')}"
        padding = self._journal.database.padding
        with self._optional_for_a_read(), self._journal.database.transaction(self._scope, durable=False) as run:
            if self._outdated(run):
                return
            for key, text, vector in vectors:
                run(sql, self._scope, key, *self.origin.of_vector(text), self.origin.expires, padding, vector)

    @contextmanager
    def _optional_for_a_read(self) -> Iterator[None]:
        """Let a read go on where what it made cannot be stored, as on a full disk. No rebuild will ask for it."""
        try:
            yield
        except JournalError:
            if self.origin.expires is None:
                raise

    def _outdated(self, run: Run) -> bool:
        if self.origin.extraction:
            return not run("SELECT 1 FROM events WHERE seq = ?", self.origin.writes[0].seq)
        return forgotten_since(run, self._scope, self.origin.head)


def _reply(body: str) -> Reply:
    stored = json.loads(body)
    return Reply(stored["text"], Usage(**stored["usage"]))
