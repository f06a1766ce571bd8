"""Gives every format's contents storable text, unique ids and time order."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from formats import tool_cases
from formats.records import TOOL_CALLS, TOOL_TURNS, TOOLS, CaseRecord, Contents, DataError, EpisodeRecord
from mstar_runtime.chat import Message
from mstar_runtime.text import clean
from mstar_runtime.tool_history import paired

NAME_CHARS = 200


def tidied(contents: Contents) -> Contents:
    if not (contents.episodes or contents.cases or contents.unanswered):
        raise DataError("The files hold no episode and no case.")
    episodes = [replace(e, scope=clean(e.scope), id=clean(e.id), text=clean(e.text)) for e in contents.episodes]
    cases = [_storable(_with_tools(case)) for case in contents.cases]
    _check_names("episodes", episodes)
    _check_names("cases", cases)
    # An offset of zero is stored as none, so that a time in UTC has one digest however it is written.
    episodes = [replace(e, utc_offset=None) if e.utc_offset == 0 else e for e in episodes]
    cases = [replace(case, utc_offset=None) if case.utc_offset == 0 else case for case in cases]
    unanswered = tuple(map(_storable, contents.unanswered))
    if contents.scorer in (Contents.scorer, "rubric") and any(case.expected_calls for case in cases):
        contents = replace(contents, scorer="tool-call")
    return replace(contents, episodes=tuple(in_time_order(episodes)), cases=tuple(cases), unanswered=unanswered)


def _with_tools(case: CaseRecord) -> CaseRecord:
    """Normalise a case's tools and calls, and move the tool turns after its question into `extra`."""
    messages, extra = paired(case.messages), dict(case.extra)
    asked = [index for index, message in enumerate(messages, 1) if message.role == "user"]
    if asked and case.messages[-1].role == "tool":
        extra[TOOL_TURNS] = [message.to_json() for message in messages[asked[-1] :]]
        messages = messages[: asked[-1]]
    for key, read in ((TOOLS, tool_cases.tools_of), (TOOL_CALLS, tool_cases.calls_of)):
        with suppress(KeyError, ValueError):  # a plugin may keep something else under that name
            extra[key] = read(extra[key])
    case = replace(case, messages=messages, extra=extra)
    return replace(case, answer=case.answer or tool_cases.in_words(case.expected_calls))


def _storable(case: CaseRecord) -> CaseRecord:
    if not case.messages:
        raise DataError(f"The case {case.id} of {case.scope} asks nothing.")
    return replace(
        case,
        scope=clean(case.scope),
        id=clean(case.id),
        messages=tuple(Message.from_json(_cleaned(message.to_json())) for message in case.messages),
        answer=clean(case.answer),
        rubric=tuple(replace(criterion, text=clean(criterion.text)) for criterion in case.rubric),
        category=clean(case.category)[:NAME_CHARS],
        extra=_cleaned(dict(case.extra)),
    )


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {clean(key): _cleaned(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(each) for each in value]
    return clean(value) if isinstance(value, str) else value


def _check_names(kind: str, records: Iterable[EpisodeRecord | CaseRecord]) -> None:
    for (scope, key), count in Counter((record.scope, record.id) for record in records).items():
        if max(len(scope), len(key)) > NAME_CHARS:
            raise DataError(
                f"A scope or id may have {NAME_CHARS} characters: {max(scope, key, key=len)[:60]}… has more."
            )
        if count > 1:
            raise DataError(f"{count} {kind} of the scope {scope} have the id {key}. Give each its own.")


def in_time_order(episodes: list[EpisodeRecord]) -> Iterable[EpisodeRecord]:
    """Sort each scope's episodes by time. An undated episode stays behind the one before it."""
    scopes = defaultdict[str, list[tuple[datetime, EpisodeRecord]]](list)
    for episode in episodes:
        earlier = scopes[episode.scope]
        earlier.append((episode.time or (earlier[-1][0] if earlier else datetime.min), episode))
    return (episode for timed in scopes.values() for _, episode in sorted(timed, key=lambda pair: pair[0]))
