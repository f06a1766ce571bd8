"""What was asked, and what people said of it. These are users' words, so they are kept for a limited time."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ...agent import EARLIER_TURNS
from ...chat import Message
from ..failures import NotFound
from ..inputs import Question
from ..journal import Journal
from ..store.events import StoredRecall, forgotten_since, sortable

DAYS = 30.0
MOST_DAYS = 36_500
SWEEP_SECONDS = 60
EARLIER_CHARS = 8_000


class Recalls:
    def __init__(self, journal: Journal, days: float = DAYS) -> None:
        self._journal, self._seconds = journal, days * 86_400
        self._swept = 0.0

    def expiry(self) -> int:
        """Return when what is stored now will expire, or 0 where nothing is kept."""
        return int(time.time() + self._seconds) + 1 if self._seconds else 0

    def keep(self, recall: str, scope: str, head: int, question: Question, result: dict[str, Any]) -> None:
        self.sweep_if_due()
        if not self._seconds:
            return
        earlier = _recent(question.earlier)
        asked = replace(question, messages=(*earlier, question.messages[question.position]), position=len(earlier))
        body = asked.to_json() | result
        row = (recall, scope, sortable(datetime.now(UTC)), self.expiry(), self._journal.encoded(body))
        with self._journal.database.transaction(scope, durable=False) as run:
            if not forgotten_since(run, scope, head):
                run("INSERT INTO recalls VALUES (?, ?, ?, ?, ?)", *row)

    def give_feedback(
        self, recall: str, feedback: dict[str, Any], only_in: str | None
    ) -> tuple[StoredRecall, StoredRecall]:
        """Add feedback, and return the recall before and after. With `only_in`, one of any other scope is not found."""
        scopes = [scope for (scope,) in self._journal.run("SELECT scope FROM recalls WHERE id = ?", recall)]
        with self._journal.database.transaction(*scopes) as run:
            rows = run("SELECT scope, time, body FROM recalls WHERE id = ? AND expires > ?", recall, int(time.time()))
            if not rows or only_in not in (None, *scopes):
                raise NotFound(f"There is no recall {recall!r}. It may have expired, or been forgotten.")
            [(scope, asked, stored)] = rows
            before = StoredRecall(recall, scope, asked, json.loads(stored))
            merged = (before.body["feedback"] or {}) | feedback
            if before.helped is None:  # a rating keeps its time, since a canary counts each scope's first ones
                merged["time"] = sortable(datetime.now(UTC))
            body = before.body | {"feedback": merged}
            run("UPDATE recalls SET body = ? WHERE id = ?", self._journal.encoded(body), recall)
        return before, replace(before, body=body)

    def sweep_if_due(self) -> None:
        """Delete the expired recalls, and the replies and vectors that were made for them."""
        if (now := time.time()) - self._swept < SWEEP_SECONDS:
            return
        self._swept = now
        expired = [
            f"DELETE FROM {table} WHERE expires <= ?"
            for table in ("recalls", "replies", "vectors")
            if self._journal.run(f"SELECT 1 FROM {table} WHERE expires <= ? LIMIT 1", int(now))
        ]
        for sql in expired:
            self._journal.run(sql, int(now))
        if expired:
            self._journal.database.scrub(0)


def _recent(earlier: Sequence[Message]) -> list[Message]:
    """Return the opening system message, the turns that a query is written from, and more up to EARLIER_CHARS.

    Each recall of a chat repeats all that went before, so keeping it whole would grow with the square of its length.
    """
    start, turns, chars = len(earlier), 0, 0
    for message in reversed(earlier):
        chars += len(message.content)
        if turns >= EARLIER_TURNS and chars > EARLIER_CHARS:
            break
        start -= 1
        turns += message.role != "system"
    opening = [earlier[0]] if start and earlier[0].role == "system" else []
    return [*opening, *earlier[start:]]
