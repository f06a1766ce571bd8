"""Takes an episode or a scope out of a journal, in one transaction with all that may hold its text.

A `forget` event stays, with ids only. It tells other processes, and whoever has made cases from the journal.
"""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from ..failures import unknown_episode
from ..journal import Journal, JournalReader
from ..store.base import Run
from ..store.events import Event
from . import checkpoints
from .scope_store import EvictedReplies


def forget(journal: Journal, scope: str, episode: str | None) -> EvictedReplies:
    """Delete one episode, or else the whole scope. `finish` must follow."""
    unfinished = _mark(scope, episode)
    with journal.database.transaction(scope) as run:
        if episode is None:
            evicted = _forget_scope(journal, run, scope)
        elif event := JournalReader(run).episode(scope, episode):
            evicted = _remove(journal, run, scope, event, with_reads=True)
        elif run("SELECT 1 FROM facts WHERE name = ?", unfinished):
            return EvictedReplies()
        else:
            raise unknown_episode(scope, episode)
        journal.note(unfinished, "", run)
        return evicted


def only_an_episode(journal: Journal, name: str) -> bool:
    """Say whether a name is an episode's id, and was never a scope that held one."""
    if not journal.run("SELECT 1 FROM events WHERE episode = ? LIMIT 1", name):
        return False
    return not any(each["episodes"] or each["recalls"] for each in record(journal, name))


def finish(journal: Journal, scope: str, episode: str | None) -> None:
    journal.scrub()
    with journal.database.transaction(durable=False) as run:
        run("DELETE FROM facts WHERE name = ?", _mark(scope, episode))


def replace(
    journal: Journal, scope: str, episode: str, changes: dict[str, Any], blind: str
) -> tuple[Event | None, EvictedReplies]:
    """Change an episode, and return its new event if the program would see a change. Only a new time moves it.

    `blind` is the program's key if it never reads metadata, and otherwise empty.
    """
    with journal.database.transaction(scope) as run:
        if (old := JournalReader(run).episode(scope, episode)) is None:
            raise unknown_episode(scope, episode)
        body = old.body | changes
        same_clock = body.get("utc_offset", 0) == old.body.get("utc_offset", 0)
        new_metadata = body.get("metadata", {}) != old.body.get("metadata", {})
        same = same_clock and all(body[key] == old.body[key] for key in ("text", "time", "outcome"))
        if same and not (new_metadata and not blind):
            if new_metadata:  # another version of the program may have kept the old
                run("DELETE FROM checkpoints WHERE scope = ? AND program != ?", scope, blind)
            run("UPDATE events SET body = ? WHERE seq = ?", journal.encoded(body), old.seq)
            return None, EvictedReplies()
        evicted = _remove(journal, run, scope, old, with_reads=False)
        _drop_recalled_text(journal, run, scope)
        order = old.order if body["time"] == old.body["time"] else None
        return journal.insert(run, scope, "write", body, episode, order), evicted


def record(journal: JournalReader, scope: str) -> list[dict[str, Any]]:
    rows = journal.run("SELECT body FROM events WHERE scope = ? AND kind = 'forget' ORDER BY seq", scope)
    return [{key: json.loads(body)[key] for key in ("at", "what", "episodes", "recalls")} for (body,) in rows]


def _forget_scope(journal: Journal, run: Run, scope: str) -> EvictedReplies:
    recalls = _drop_recalls(run, scope)
    removed = run("DELETE FROM events WHERE scope = ? AND kind != 'forget' RETURNING episode", scope)
    for table in ("replies", "vectors", "checkpoints"):
        run(f"DELETE FROM {table} WHERE scope = ?", scope)
    episodes = [episode for (episode,) in removed if episode is not None]
    _leave_record(journal, run, scope, what="scope", episodes=episodes, recalls=recalls, rebuild=True)
    return EvictedReplies()


def _remove(journal: Journal, run: Run, scope: str, event: Event, *, with_reads: bool) -> EvictedReplies:
    """Delete an episode and what was made from it, and return what a rebuild may still need.

    `with_reads` deletes the scope's questions too, since any may quote it, even one asked before it was written.
    """
    evicted, stateful = EvictedReplies(), _has(run, scope, "read")
    entangled = stateful or _has(run, scope, "consolidate")
    for table, column, kept in (("replies", "body", evicted.replies), ("vectors", "vector", evicted.vectors)):
        run(f"DELETE FROM {table} WHERE scope = ? AND expires IS NOT NULL", scope)
        delete = f"DELETE FROM {table} WHERE scope = ? AND {{}} RETURNING key, since, {column}"
        rows = run(delete.format("after >= ? AND since <= ?"), scope, event.seq, event.seq)
        rows += run(delete.format("since = 0"), scope) if stateful and with_reads else []
        for key, since, value in rows:
            kept[key] = value
            entangled |= since == 0
    run("DELETE FROM events WHERE seq = ?", event.seq)
    entangled = entangled or (bool(evicted.replies) and _has_text(run, scope, event.body["text"]))
    saved = checkpoints.evict(run, scope)
    if with_reads:
        run("DELETE FROM events WHERE scope = ? AND kind = 'read'", scope)
        run("DELETE FROM replies WHERE scope = ? AND stage = 'query'", scope)  # a degraded read leaves no event
    recalls = _drop_recalls(run, scope) if with_reads else []
    what = "episode" if with_reads else "version"
    _leave_record(
        journal, run, scope, what=what, episodes=[event.episode], recalls=recalls, rebuild=entangled, seq=event.seq
    )
    return evicted if entangled else EvictedReplies(checkpoints=saved)


def _has(run: Run, scope: str, kind: str) -> bool:
    return bool(run("SELECT 1 FROM events WHERE scope = ? AND kind = ? LIMIT 1", scope, kind))


def _has_text(run: Run, scope: str, text: str) -> bool:
    """Say whether an episode has this text. Equal episodes share one extraction, which is filed under the first."""
    sql = "SELECT 1 FROM events WHERE scope = ? AND kind = 'write' AND replace(body, ?, '') != body LIMIT 1"
    return bool(run(sql, scope, json.dumps(text, ensure_ascii=False)))


def _drop_recalls(run: Run, scope: str) -> list[str]:
    return [recall for (recall,) in run("DELETE FROM recalls WHERE scope = ? RETURNING id", scope)]


def _drop_recalled_text(journal: Journal, run: Run, scope: str) -> None:
    """Take what was returned out of the scope's recalls, since any may quote an episode's old wording."""
    sql = "SELECT id, body FROM recalls WHERE scope = ? AND replace(body, ?, '') != body"
    for recall, stored in run(sql, scope, '"text": '):
        body = {key: value for key, value in json.loads(stored).items() if key != "text"}
        run("UPDATE recalls SET body = ? WHERE id = ?", journal.encoded(body), recall)


def _leave_record(journal: Journal, run: Run, scope: str, **body: Any) -> None:
    """Add the `forget` event. With `rebuild`, more than the episode has changed, so `delete` is not enough."""
    journal.insert(run, scope, "forget", {"at": datetime.now(UTC).isoformat(), **body}, order=("", 0))


def _mark(scope: str, episode: str | None) -> str:
    return f"unfinished {hashlib.sha256(json.dumps([scope, episode]).encode()).hexdigest()}"
