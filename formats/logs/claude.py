"""Reads Claude's export: conversations as lists of messages, which newer ones link into a tree."""

from collections.abc import Iterator, Sequence

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.messages import turns_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, Turns, branch, name_in, sittings
from formats.records import DEFAULT_SCOPE
from formats.source import File


def _fits(records: Sequence[Record]) -> bool:
    return any(isinstance(record.get("chat_messages"), list) and "uuid" in record for record in records[:10])


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    for place, record in records_in(files):
        with reading(place):
            said = [
                (Moment.of(message.get("created_at") or record.get("created_at")), _turns(message, notes))
                for message in _shown(record, notes)
            ]
            user = name_in(record.get("account") or {}, "uuid") or DEFAULT_SCOPE
            read = list(sittings(user, name_in(record, "uuid"), said))
        notes.leave_out("empty conversation", count=not read)
        yield from read


def _shown(record: Record, notes: Notes) -> list[Record]:
    """Return the messages of the branch that was last in use."""
    messages: list[Record] = record["chat_messages"] or []
    if not any(message.get("parent_message_uuid") for message in messages):
        return messages
    by_id = {message["uuid"]: message for message in messages}
    before = dict(zip(list(by_id)[1:], by_id, strict=False))
    parents = {key: message.get("parent_message_uuid", before.get(key)) for key, message in by_id.items()}
    leaves = by_id.keys() - parents.values() or by_id.keys()
    newest = max(
        (key for key in reversed(by_id) if key in leaves), key=lambda key: Moment.of(by_id[key].get("created_at")).order
    )
    current = record.get("current_leaf_message_uuid")
    path = branch(parents, current if current in by_id else newest)
    notes.leave_out(
        "message that an edit or retry replaced", "messages that edits or retries replaced", len(by_id) - len(path)
    )
    return [by_id[key] for key in path]


def _turns(message: Record, notes: Notes) -> Turns:
    """Read a message's blocks and attachments. Its `text` repeats the blocks, with reasoning and placeholders."""
    content = message.get("content") or message.get("text") or []
    attached = [each for each in message.get("attachments") or () if each.get("extracted_content")]
    unread = len(message.get("attachments") or ()) - len(attached) + len(message.get("files") or ())
    notes.leave_out("image, recording or file", "images, recordings or files", unread)
    parts = [
        *(content if isinstance(content, list) else [content]),
        *(f"[attaches {name_in(each, 'file_name') or 'a file'}]\n{each['extracted_content']}" for each in attached),
    ]
    return turns_in({"role": message["sender"], "content": parts}, "user", notes)


def _is_a_part(file: File) -> bool:
    return file.path.match("conversations*.json")


READER = Reader(_fits, _read, is_export=True, also_takes=_is_a_part)
