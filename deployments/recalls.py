"""Reads the log of recalls from a deployment's store, newest first. Nothing here counts or reads the whole of it."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from intake.production.taking import is_failure
from mstar_runtime.chat import Message
from mstar_runtime.serving.journal import Journal
from mstar_runtime.serving.store.base import HAS_FEEDBACK, tables
from mstar_runtime.serving.store.events import StoredRecall

PAGE = 50
WINDOW, WINDOW_CHARS = 2_500, 10_000_000  # the most recalls, and the most text, that one search reads
FAILED, FEEDBACK, DEGRADED = "failed", "feedback", "degraded"
_BATCH = 250
_INDEXES = [each for each in tables(serial="", name="", blob="") if " ON recalls " in each]
_SELECT = "SELECT id, scope, time, body, expires FROM recalls"

Place = tuple[str, str]  # a recall's time and id


@dataclass(frozen=True)
class LoggedRecall(StoredRecall):
    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.time).replace(tzinfo=UTC)

    @property
    def earlier(self) -> list[Message]:
        return [Message.from_json(each) for each in self.body["earlier"]]

    @property
    def feedback(self) -> dict[str, Any]:
        return self.body["feedback"] or {}

    @property
    def failed(self) -> bool:
        return is_failure(self.feedback)


@dataclass(frozen=True)
class Search:
    words: str = ""  # each must be in the question, the text, the sources or the feedback
    scope: str = ""
    only: str = ""  # FAILED, FEEDBACK or DEGRADED
    version: int | None = None

    def may_match(self, stored: str) -> bool:
        """Rule most recalls out by their stored JSON, which is quicker than parsing it."""
        folded = stored.casefold() if self.words else ""
        return all(json.dumps(word, ensure_ascii=False)[1:-1] in folded for word in self.words.casefold().split())

    def matches(self, recall: LoggedRecall) -> bool:
        body, feedback = recall.body, recall.feedback
        kinds = {"": True, FAILED: recall.failed, FEEDBACK: feedback, DEGRADED: body["degraded"]}
        if not kinds[self.only] or self.version not in (None, recall.number):
            return False
        said = (feedback.get(part, "") for part in ("answer", "given", "comment"))
        text = "\n".join([body["question"], body.get("text", ""), *body["sources"], *said]).casefold()
        return all(word in text for word in self.words.casefold().split())


@dataclass(frozen=True)
class Found:
    recalls: list[LoggedRecall]
    read: int  # how many were looked at
    older: Place | None  # where the next page begins, unless the log ends here

    @property
    def cut_short(self) -> bool:
        return bool(self.older) and len(self.recalls) < PAGE


def index(journal: Journal) -> None:
    """Give a store the log's indexes, once. One that an older package made lacks them."""
    if not journal.fact("log indexes"):
        with journal.database.transaction() as run:
            for statement in _INDEXES:
                run(statement)
            journal.note("log indexes", "1", run)


def one(journal: Journal, recall_id: str) -> LoggedRecall | None:
    for key, scope, asked, body, expires in journal.run(f"{_SELECT} WHERE id = ?", recall_id):
        if expires > time.time():
            return LoggedRecall(key, scope, asked, json.loads(body))
    return None


def search(journal: Journal, wanted: Search, before: Place | None = None) -> Found:
    """Return a page of the recalls that match, or fewer if the window is used up first."""
    index(journal)
    found, read, chars, last, now = list[LoggedRecall](), 0, 0, before, time.time()
    for key, scope, asked, body, expires in _rows(journal, wanted, before):
        if len(found) == PAGE or read == WINDOW or chars > WINDOW_CHARS:
            return Found(found, read, last)
        read, chars, last = read + 1, chars + len(body), (asked, key)
        if expires > now and wanted.may_match(body):
            recall = LoggedRecall(key, scope, asked, json.loads(body))
            if wanted.matches(recall):
                found.append(recall)
    return Found(found, read, None)


def _rows(journal: Journal, wanted: Search, before: Place | None) -> Iterator[Any]:
    """Yield the rows that an index can narrow the search to."""
    where, scopes = "(time, id) < (?, ?)", [wanted.scope] if wanted.scope else []
    if scopes:
        where += " AND scope = ?"
    elif wanted.only in (FAILED, FEEDBACK):
        where += f" AND {HAS_FEEDBACK}"
    sql = f"{_SELECT} WHERE time <= ? AND {where} ORDER BY time DESC, id DESC LIMIT {_BATCH}"
    place = before or (datetime.max.isoformat(), "")
    while rows := journal.run(sql, place[0], *place, *scopes):
        yield from rows
        place = rows[-1][2], rows[-1][0]
