"""Reads LiteLLM's spend logs, and the payloads that its callbacks store."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.spans import object_in
from formats.logs.traces import call_of
from formats.source import File

_CHATS = ("completion", "responses", "messages", "generate_content", "generate_content_stream")


def _fits(records: Sequence[Record]) -> bool:
    return any({"call_type", "startTime"} <= record.keys() for record in records[:10])


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    read = []
    for place, record in records_in(files):
        with reading(place):
            if conversation := _conversation(record, notes):
                read.append(conversation)
            else:
                notes.leave_out("request with no messages", "requests with no messages")
    # LiteLLM makes up a session for each request that names none, which would hide that it repeats earlier turns.
    sizes = Counter(each.session for each in read)
    return (each if not each.user and sizes[each.session] > 1 else replace(each, session="") for each in read)


def _conversation(record: Record, notes: Notes) -> Conversation | None:
    kind = name_in(record, "call_type")
    if kind and not kind.endswith(_CHATS):
        return None
    request = object_in(record, "proxy_server_request")
    request = object_in(request, "body") or request
    reply = None if record.get("status") == "failure" else record.get("response")
    if not (call := call_of(request or record.get("messages"), reply, notes)):
        return None
    user = name_in(record, "end_user") or name_in(request, "user")  # the record's own `user` owns the key
    key, began = name_in(record, "request_id", "id"), Moment.of(record.get("startTime"))
    return Conversation(user, key, began, calls=(call,), session=name_in(record, "session_id", "trace_id"))


READER = Reader(_fits, _read)
