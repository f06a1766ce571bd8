"""Brings a SQLite journal of format 1 up to date, so that it opens as it did, with no model call."""

import json
import time
from collections.abc import Sequence
from datetime import datetime

from .base import Run

GUARD = "converted_by_a_newer_mstar"  # a function that only our own connections have
_TABLES = ("events", "replies", "vectors")
_READS_SECONDS = 30 * 86_400
_HEAD = "(SELECT coalesce(max(seq), 0) FROM events WHERE events.scope = old.scope)"


def migrate(run: Run, schema: Sequence[str], padding: str) -> None:
    """Convert the tables. Format 1 gave no origin for replies and vectors, so most count as from the whole scope."""
    for index in ("events_of_scope", "one_episode_an_id"):
        run(f"DROP INDEX {index}")
    for table in _TABLES:
        run(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in schema:
        run(statement)
    extractions = _copy_events(run, padding)
    run(
        f"INSERT INTO replies SELECT scope, key, stage, 0, {_HEAD}, CASE WHEN stage = 'answer' OR stage = 'query' AND "
        "NOT EXISTS (SELECT 1 FROM events WHERE events.scope = old.scope AND kind = 'read') THEN ? END, ? || body "
        "FROM old_replies AS old",
        int(time.time()) + _READS_SECONDS,
        padding,
    )
    for row in extractions:
        run("UPDATE replies SET since = ?1, after = ?1 WHERE scope = ?2 AND key = ?3 AND stage = 'extract'", *row)
    run(
        "INSERT INTO vectors SELECT scope, coalesce((SELECT value FROM facts WHERE name = 'embedder'), '') || ' ' || "
        f"key, 0, {_HEAD}, NULL, ?, vector FROM old_vectors AS old",
        padding,
    )
    for table in _TABLES:
        run(f"DROP TABLE old_{table}")
    # An older package that still has the file open would seem to forget, and leave the text in checkpoints.
    run(f"CREATE TRIGGER no_older_package BEFORE DELETE ON events BEGIN SELECT {GUARD}(); END")


def _copy_events(run: Run, padding: str) -> list[tuple[int, str, str]]:
    """Copy the events. A late episode stays where it was written, since the stored replies were made in that order."""
    places: dict[str, str] = {}
    calls, last = [], 0
    sql = "SELECT seq, scope, kind, episode, body FROM old_events WHERE seq > ? ORDER BY seq LIMIT 1000"
    while rows := run(sql, last):
        for last, scope, kind, episode, stored in rows:
            body = json.loads(stored)
            calls += [(last, scope, key) for key in body.pop("calls", ())]
            when = body.get("time") and datetime.fromisoformat(body["time"]).isoformat(timespec="microseconds")
            place = places[scope] = max(places.get(scope, ""), when or "")
            text = padding + json.dumps(body, ensure_ascii=False)
            run("INSERT INTO events VALUES (?, ?, ?, ?, ?, NULL, ?, ?)", last, scope, kind, episode, place, when, text)
    return calls
