"""Decides whose conversations they are, where a log of calls names no user."""

from collections.abc import Iterable
from dataclasses import replace

from formats.base import Options
from formats.ids import fingerprint
from formats.logs.model import Conversation
from formats.records import Unclear


def with_users(conversations: Iterable[Conversation], options: Options) -> list[Conversation]:
    """Give each unnamed session a scope if they are many people's. Raise Unclear if that matters and was not said."""
    listed = list(conversations)
    if options.users == "many":
        return [each if each.user else replace(each, user=_stand_in(each)) for each in listed]
    are_unnamed_calls = bool(listed) and all(each.calls and not each.user for each in listed)
    if not options.users and are_unnamed_calls and (options.held or len(set(map(_stand_in, listed))) > 1):
        raise Unclear(
            "No record names a user. One person's conversations share a memory, and those of many must not.",
            "Say whether they are one person's",
            "users",
            "one or many",
        )
    return listed


def _stand_in(conversation: Conversation) -> str:
    """Name the scope after the session, or else after the record."""
    if name := conversation.session or conversation.id:
        return name
    said = (turn.body for call in conversation.calls for turn in (*call.sent, *call.reply))
    return fingerprint(str(conversation.began.time), *said, *(turn.body for turn in conversation.turns))[:12]
