"""What a journal is made of."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from .base import Run

COLUMNS = "seq, scope, kind, episode, place, coalesce(rank, seq), body"
Order = tuple[str, int]


@dataclass(frozen=True)
class StoredEpisode:
    id: str
    text: str
    time: datetime | None
    outcome: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class StoredRecall:
    id: str
    scope: str
    time: str  # in UTC
    body: dict[str, Any]  # the question, what was returned, and any feedback

    @property
    def number(self) -> int | None:
        """Return the number of the deployed version that made it. Its name may have changed since."""
        number = self.body.get("version", "").rpartition("@")[2]
        return int(number) if number else None

    @property
    def helped(self) -> bool | None:
        """Say whether its feedback is for it or against it, or None.

        A right answer with no praise is a correction, unless a reviewer gave it: reviewers choose what they look at.
        """
        feedback = self.body["feedback"] or {}
        helpful: bool | None = feedback.get("helpful")
        corrected = feedback.get("answer", "").strip() and not feedback.get("by_reviewer")
        return False if helpful is None and corrected else helpful


@dataclass(frozen=True)
class Event:
    seq: int
    scope: str
    kind: str  # write, consolidate, read (a stateful one) or forget
    episode: str  # the id of a write's episode
    order: Order
    body: dict[str, Any]

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        seq, scope, kind, episode, place, rank, body = row
        return cls(seq, scope, kind, episode or "", (place, rank), json.loads(body))

    @property
    def time(self) -> datetime | None:
        return parse_time(self.body.get("time"))

    @property
    def stored(self) -> StoredEpisode:
        body = self.body
        return StoredEpisode(self.episode, body["text"], self.time, body["outcome"], body.get("metadata", {}))


def parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def sortable(time: datetime) -> str:
    return time.isoformat(timespec="microseconds")


def forgotten_since(run: Run, scope: str, seq: int) -> bool:
    """Say whether anything was forgotten after `seq`. If so, nothing made from the scope at `seq` may be stored."""
    return bool(run("SELECT 1 FROM events WHERE scope = ? AND kind = 'forget' AND seq > ? LIMIT 1", scope, seq))
