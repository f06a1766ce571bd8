"""Stores replies in the database, and finds them again."""

import json
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, astuple, replace

from django.db import connection

from mstar_runtime.chat import Message, Reply, Request, ToolCall, Usage
from providers.models import Account, StoredReply
from workers.lease import Lease


def row_for(key: str, model: str, request: Request, reply: Reply, account: Account) -> StoredReply:
    """Return the unsaved row of a reply, filed under the team and the dataset of the work that asked for it."""
    return StoredReply(
        key=key,
        team_id=account.team_id,
        dataset_id=account.dataset_id,
        model=model,
        stage=request.stage,
        messages=[_readable(message) for message in request.messages],
        text=reply.text,
        tool_calls=[astuple(each) for each in reply.tool_calls],
        original=reply.original,
        usage=vars(reply.usage),
        warnings=list(reply.warnings),
    )


def store(rows: Iterable[StoredReply], lease: Lease | None = None) -> None:
    """Save the rows whose keys are new. With a lease, work that a forgetting has stopped saves nothing.

    Another process may have stored a key first. Its reply stays, and all must go on from that one, so `find` it.
    """
    in_order = sorted(rows, key=lambda row: row.key)  # so that two batches cannot deadlock
    with lease.saving() if lease else nullcontext():
        StoredReply.objects.bulk_create(in_order, ignore_conflicts=True)


def find(key: str) -> Reply | None:
    with connection.cursor() as cursor:
        cursor.execute(
            'SELECT text, original, usage, warnings, tool_calls FROM providers_storedreply WHERE "key" = %s', [key]
        )
        row = cursor.fetchone()
    if row is None:
        return None
    usage, warnings, calls = map(json.loads, row[2:])
    tool_calls = tuple(ToolCall(*each[:3]) for each in calls)  # older rows have a fourth part
    return Reply(row[0], Usage(**usage), warnings=tuple(warnings), tool_calls=tool_calls, original=row[1])


def _readable(message: Message) -> dict[str, object]:
    return {name: value for name, value in asdict(replace(message, original="")).items() if value or name == "content"}
