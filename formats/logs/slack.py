"""Reads Slack's export: a folder for each channel, with a file for each day. A thread is an episode of its channel."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from xml.sax.saxutils import unescape

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.records import DEFAULT_SCOPE
from formats.source import File
from mstar_runtime.conversation import Turn

_LISTS = ("org_users.json", "users.json", "channels.json", "groups.json", "mpims.json")
_SAID = ("", "thread_broadcast", "reply_broadcast", "file_share", "file_comment", "me_message", "bot_message")
_MARKUP = re.compile(r"<([@#!]|(?=[a-z][a-z0-9+.-]*:))([^<>|]+)(?:\|([^<>]*))?>")
_STAMP = re.compile(r"\d{9,10}\.\d+")


def _fits(records: Sequence[Record]) -> bool:
    return any(
        isinstance(message, dict)
        and isinstance(message.get("ts"), str)
        and _STAMP.fullmatch(message["ts"])
        and (message.get("type") == "message" or message.keys() & {"thread_ts", "subtype", "user", "bot_id"})
        for record in records[:10]
        for message in _messages(record)[:10]
    )


def _messages(record: Record) -> list[Record]:
    """Return the messages in a record, which is one message or the API's page of them."""
    return record["messages"] if isinstance(record.get("messages"), list) else [record]


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    names, said = {}, []
    for place, entry in records_in(file for file in files if file.path.name in _LISTS):
        with reading(place):
            names[name_in(entry, "id")] = _name(entry.get("profile") or {}) or _name(entry)
    for file in (file for file in files if file.path.name not in _LISTS):
        for place, record in records_in([file]):
            with reading(place):
                for message in _messages(record):
                    said.append((place, file.path.parent.name, message))
                    if name := _name(message.get("user_profile") or {}):
                        names.setdefault(name_in(message, "user"), name)
    threads = defaultdict[tuple[str, str], dict[str, Turn]](dict)
    for place, folder, message in said:
        with reading(place):
            if turn := _turn(message, names, notes):
                channel = name_in(message, "channel_name") or folder or DEFAULT_SCOPE
                threads[channel, _stamp(message.get("thread_ts") or message["ts"])][_stamp(message["ts"])] = turn
    if unnamed := sorted({name_in(message, "user") for *_, message in said} - {"", "USLACKBOT", *names}):
        notes.remarks.append(f"Authors that no users.json names keep their ids: {', '.join(unnamed[:5])}.")
    for (channel, key), turns in threads.items():
        stamps = sorted(turns, key=Decimal)
        in_order = tuple(turns[stamp] for stamp in stamps)
        yield Conversation(channel, key, Moment.of(stamps[0]), in_order, stamps=tuple(stamps))


def _stamp(value: object) -> str:
    if not re.fullmatch(r"\d{9,10}(\.\d+)?", str(value)):
        raise ValueError(f"{str(value)[:40]!r} is not a time stamp of Slack")
    return str(value)


def _name(profile: Record) -> str:
    return name_in(profile, "real_name", "display_name", "name")


def _turn(message: Record, names: Mapping[str, str], notes: Notes) -> Turn | None:
    if (subtype := name_in(message, "subtype")) not in _SAID:
        notes.leave_out(f"notice of {subtype[:40]}", f"notices of {subtype[:40]}")
        return None
    if not (text := unescape(_MARKUP.sub(lambda found: _resolved(found, names), _text(message)))):
        notes.leave_out("message with no text", "messages with no text")
        return None
    user = name_in(message.get("comment") or message, "user")
    bot = name_in(message, "username") or _name(message.get("bot_profile") or {})
    name = names.get(user) or bot or user or name_in(message, "bot_id")
    return Turn("bot" if message.get("bot_id") or subtype == "bot_message" else "user", text, name)


def _text(message: Record) -> str:
    """Return a message's text, with its blocks and attachments, in which alone bots often speak."""
    blocks = (block.get("text") for block in message.get("blocks") or ())
    text = name_in(message, "text") or "\n".join(name_in(each, "text") for each in blocks if isinstance(each, dict))
    attached = (
        " ".join(filter(None, (name_in(each, key) for key in ("pretext", "title", "text"))))
        or name_in(each, "fallback")
        for each in message.get("attachments") or ()
    )
    files = (
        f"[shares a file: {name}]" for each in message.get("files") or () if (name := name_in(each, "title", "name"))
    )
    return "\n".join(filter(None, [text.strip(), *attached, *files]))


def _resolved(found: re.Match[str], names: Mapping[str, str]) -> str:
    mark, target, label = found.groups()
    if mark == "!":
        return f"@{target}" if target in ("here", "channel", "everyone") else label or f"@{target}"
    if mark:
        return mark + (names.get(target) or label or target)
    target = target.removeprefix("mailto:")
    return f"{label} ({target})" if label and label not in target else target


def _is_a_part(file: File) -> bool:
    return file.path.name in _LISTS or file.path.match("????-??-??.json")


READER = Reader(_fits, _read, is_export=True, also_takes=_is_a_part)
