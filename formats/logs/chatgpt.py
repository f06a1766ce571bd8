"""Reads ChatGPT's export: conversations as trees of messages, in one file or in shards."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from formats.base import reading
from formats.logs.feedback import is_liked
from formats.logs.files import records_in
from formats.logs.messages import decoded
from formats.logs.model import Complaint, Conversation, Moment, Notes, Reader, Record, Turns, branch, name_in, sittings
from formats.records import DEFAULT_SCOPE
from formats.source import File
from mstar_runtime.conversation import Turn

_FEEDBACK = "message_feedback.json"
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue201]*", ?"([^"\ue201]*)"[^\ue200\ue201]*\ue201')
_CITATION = re.compile("【[^【】†]*†[^【】]*】|\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204\ue206]")


def _fits(records: Sequence[Record]) -> bool:
    trees = (tree for record in records[:10] if isinstance(tree := record.get("mapping"), dict))
    return any(isinstance(node, dict) and "message" in node for tree in trees for node in tree.values())


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    ratings = [rating for _, rating in records_in(file for file in files if file.path.name == _FEEDBACK)]
    disliked = {
        name_in(each, "message_id", "id"): _comment(each)
        for each in ratings
        if is_liked("", each.get("rating")) is False
    }
    for place, record in records_in(file for file in files if file.path.name != _FEEDBACK):
        with reading(place):
            read = list(_conversations(record, disliked, notes))
        yield from read
    notes.leave_out("thumbs-down that names no kept reply", "thumbs-downs that name no kept reply", len(disliked))


def _comment(rating: Record) -> str:
    content = decoded(rating.get("content"))
    return name_in(content, "text") if isinstance(content, dict) else ""


def _conversations(record: Record, disliked: dict[str, str], notes: Notes) -> Iterator[Conversation]:
    if record.get("is_do_not_remember"):
        notes.leave_out("conversation marked not to be remembered", "conversations marked not to be remembered")
        return
    nodes = record["mapping"]
    messages = {key: node["message"] for key, node in nodes.items() if node.get("message")}
    newest = max(reversed(messages), key=lambda key: messages[key].get("create_time") or 0, default=None)
    leaf = record.get("current_node") if record.get("current_node") in nodes else newest
    path = [key for key in branch({key: node.get("parent") for key, node in nodes.items()}, leaf) if key in messages]
    notes.leave_out(
        "message that an edit or retry replaced", "messages that edits or retries replaced", len(messages) - len(path)
    )
    said = [
        (Moment.of(messages[key].get("create_time") or record.get("create_time")), _turns(messages[key], notes))
        for key in path
    ]
    read = list(sittings(DEFAULT_SCOPE, name_in(record, "conversation_id", "id"), said))
    notes.leave_out("empty conversation", count=not read)
    earlier, rated = list[Turn](), dict[int, Complaint]()
    for key, (_, turns) in zip(path, said, strict=True):
        if turns and key in disliked:
            rated[len(earlier)] = Complaint(tuple(earlier), turns[0].text, comment=disliked.pop(key))
        earlier += turns
    start = 0
    for sitting in read:
        own = range(start, start + len(sitting.turns))
        start = own.stop
        yield replace(sitting, complaints=tuple(each for position, each in rated.items() if position in own))


def _turns(message: Record, notes: Notes) -> Turns:
    role, content = message["author"]["role"], message.get("content") or {}
    if role == "system" or (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
        notes.leave_out("hidden message")
    elif role == "tool" or message.get("recipient") not in ("all", None):
        notes.leave_out("step of ChatGPT's own tools", "steps of ChatGPT's own tools")
    elif "parts" not in content:
        notes.leave_out("message of reasoning or settings", "messages of reasoning or settings")
    elif text := "\n".join(filter(None, (_text(part, notes) for part in content["parts"] or ()))).strip():
        return (Turn(role, text),)
    return ()


def _text(part: Any, notes: Notes) -> str:
    text = part.get("text") if isinstance(part, dict) else part
    if not isinstance(text, str):
        notes.leave_out("image, recording or file", "images, recordings or files")
        return ""
    return _CITATION.sub("", _ENTITY.sub(r"\1", text))


def _is_a_part(file: File) -> bool:
    return file.path.name == _FEEDBACK or file.path.match("conversations*.json")


READER = Reader(_fits, _read, is_export=True, also_takes=_is_a_part)
