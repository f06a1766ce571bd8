"""What a journal is made of."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from ...contract import Episode
from .base import Run

COLUMNS = "seq, kind, episode, place, coalesce(rank, seq), body"
Order = tuple[str, int]


@dataclass(frozen=True)
class StoredEpisode:
    id: str
    text: str
    time: datetime | None
    outcome: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Event:
    seq: int
    kind: str  # write, consolidate, read (a stateful one) or forget
    id: str  # an episode's
    order: Order
    body: dict[str, Any]

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        seq, kind, episode, place, rank, body = row
        return cls(seq, kind, episode, (place, rank), json.loads(body))

    @property
    def time(self) -> datetime | None:
        return parse_time(self.body.get("time"))

    @property
    def episode(self) -> Episode:
        return Episode(self.id, self.body["text"], self.time, self.body["outcome"])

    @property
    def stored(self) -> StoredEpisode:
        return StoredEpisode(self.id, self.body["text"], self.time, self.body["outcome"], self.body.get("metadata", {}))


def parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def sortable(time: datetime) -> str:
    return time.isoformat(timespec="microseconds")


def forgotten_since(run: Run, scope: str, seq: int) -> bool:
    """If so, whatever was made from the scope as it stood at `seq` must not be stored."""
    return bool(run("SELECT 1 FROM events WHERE scope = ? AND kind = 'forget' AND seq > ? LIMIT 1", scope, seq))
