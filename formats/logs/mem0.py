"""Reads what Mem0's get_all() returns: the facts that it extracted, for each user."""

from collections.abc import Iterator, Sequence
from typing import Any

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.source import File
from mstar_runtime.conversation import Turn

_OWNERS = ("user_id", "agent_id", "run_id", "app_id")
_USUAL_TOP_K = 20


def _fits(records: Sequence[Record]) -> bool:
    return any(
        isinstance(each, dict)
        and isinstance(each.get("memory"), str)
        and "id" in each
        and each.keys() & {"hash", "created_at", *_OWNERS}
        and not each.keys() & {"text", "question"}
        for record in records[:10]
        for each in _memories(record)[:10]
    )


def _memories(record: Record) -> list[Any]:
    return next((record[key] for key in ("results", "memories") if isinstance(record.get(key), list)), [record])


def _read(files: Sequence[File], notes: Notes) -> list[Conversation]:
    notes.remarks.append(
        "These are facts that Mem0 extracted. What it did not extract, no memory can recall from them."
    )
    read: list[Conversation] = []
    stated = 0
    for place, record in records_in(files):
        with reading(place):
            read += _facts(record)
            stated = max(stated, int(record.get("count") or 0))
            notes.leave_out("relation of its graph", "relations of its graph", len(record.get("relations") or ()))
            if len(_memories(record)) == _USUAL_TOP_K and "count" not in record:
                notes.remarks.append("There are exactly 20 memories, where get_all() stops unless top_k is raised.")
    if stated > len(read):
        notes.remarks.append(f"These files hold {len(read):,} of {stated:,} memories. Load the other pages with them.")
    return read


def _facts(record: Record) -> Iterator[Conversation]:
    for each in _memories(record):
        written = Moment.of(each.get("updated_at") or each.get("created_at"))
        yield Conversation(name_in(each, *_OWNERS), name_in(each, "id"), written, (Turn("", each["memory"] or ""),))


READER = Reader(_fits, _read)
