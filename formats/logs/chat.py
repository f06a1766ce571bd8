"""Reads requests and responses of OpenAI's chat and Responses APIs and of Anthropic's, alone or in pairs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from formats.base import reading
from formats.logs.feedback import is_liked
from formats.logs.files import SUFFIXES, first_records, records_in
from formats.logs.history import SessionHistory, spoken
from formats.logs.messages import decoded, is_message, turns_in
from formats.logs.model import Call, Complaint, Conversation, Moment, Notes, Reader, Record, last_reply, name_in
from formats.logs.traces import up_to_the_question
from formats.source import File
from formats.tables.cells import text_of
from formats.tables.columns import loose, map_columns
from formats.tables.outcomes import FAILURE, SUCCESS, outcome_of
from formats.tables.tool_columns import awaits_reply

_REQUESTS = ("request", "request_body", "body")
_RESPONSES = ("response", "response_body", "completion")
_USERS = ("user", "user_id", "userId", "safety_identifier", "end_user")
_SESSIONS = ("session_id", "sessionId", "conversation_id", "thread_id", "chat_id")
_RATINGS = ("feedback", "user_feedback", "thumbs", "helpful", "rating")
_COMMENTS = ("feedback_comment", "feedback_text", "comment")
_CORRECTIONS = ("correction", "corrected_output", "corrected_answer")


def _fits(records: Sequence[Record]) -> bool:
    """Tell whether these are chat logs. A table of messages is left to the native format, if that reads it rightly."""
    with suppress(AttributeError, LookupError, TypeError, ValueError, RecursionError):
        if any(map(_is_native, records)):
            return False
        halves = [(record, *_request_and_response(record)) for record in records]
        if any(response for *_, response in halves):
            return True
        requests = [(record, request) for record, request, _ in halves if request]
        for record, _ in requests:
            Moment.of(record.get(_columns(tuple(record)).get("time", "")))  # only a table's dates have options
        return any(_is_more_than_a_table_row(*each) for each in requests) or _continue_each_other(requests)
    return False


def _declines(file: File) -> bool:
    """Tell whether any record is in the native format. A table's cases may come after all of its episodes."""
    return any(_is_native(record) for _, record in records_in([file]))


def _also_takes(file: File) -> bool:
    return file.suffix in SUFFIXES and any(map(_is_request, first_records(file))) and not _declines(file)


def _is_native(record: Record) -> bool:
    columns = _columns(tuple(record))
    if "rubric" in columns or ("answer" in columns and not (_is_response(record) or _has_input_and_output(record))):
        return True
    if record.get(columns.get("tool_calls", "")) and awaits_reply(record.get("messages")):
        return True
    has_text = any(isinstance(record[columns[field]], str) for field in ("text", "question") if field in columns)
    return has_text and not any(_request_and_response(record))


def _has_input_and_output(record: Record) -> bool:
    return _is_request(record) and "input" in record and isinstance(record.get("output"), list | dict)


def _is_more_than_a_table_row(record: Record, request: Record) -> bool:
    if request is not record or "messages" not in record or any(_verdict(record, Call(()))):
        return True
    columns = _columns(tuple(record))
    if ("scope" not in columns or _is_session(columns["scope"])) and _first_name(_USERS, record):
        return True
    return "model" in record and columns.keys() <= {"messages", "tools"}


def _is_session(column: str) -> bool:
    return loose(column) in map(loose, _SESSIONS)


def _continue_each_other(requests: Sequence[tuple[Record, Record]]) -> bool:
    histories = defaultdict[str, SessionHistory](SessionHistory)
    for record, request in requests:
        history = histories[name_in(record, _columns(tuple(record)).get("scope", ""))]
        sent = turns_in(request, "user", Notes())
        if 0 < len(history.new_in([Call(sent)]).to_the_log) < len(spoken(sent)):
            return True
    return False


@lru_cache(maxsize=256)
def _columns(keys: tuple[str, ...]) -> dict[str, str]:
    return map_columns("", keys, {})


def _request_and_response(record: Record) -> tuple[Record | None, Any]:
    request = next((each for key in _REQUESTS if _is_request(each := decoded(record.get(key)))), None)
    request = request or (record if _is_request(record) else None)
    response = next((decoded(record[key]) for key in _RESPONSES if record.get(key)), None)
    if isinstance(response, dict) and "body" in response:  # the Batch API's
        response = response["body"]
    if _is_response(record) or _has_input_and_output(record):
        return request, {key: value for key, value in record.items() if key != "messages"}
    return request, response if request or _is_response(response) else None


def _is_request(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    sent = value.get("messages", value.get("input"))
    is_listed = isinstance(sent, list) and bool(sent) and is_message(sent[0])
    return is_listed or (isinstance(sent, str) and "input" in value and "model" in value)


def _is_response(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    choices = value.get("choices")
    return (
        (isinstance(choices, list) and any(isinstance(each, dict) and "message" in each for each in choices))
        or (value.get("object") == "response" and "output" in value)
        or (value.get("type") == "message" and value.get("role") == "assistant" and "model" in value)
    )


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    """Pair each lone response with the request before it, or in the Batch API with the one that has its custom_id."""
    read: list[Conversation] = []
    waiting: dict[str, int] = {}
    for place, record in records_in(sorted(files, key=_pair_order)):
        with reading(place):
            request, response = _request_and_response(record)
            if request is None and response is None:
                notes.leave_out("record with no request or response", "records with no request or response")
                continue
            half, link = _conversation(record, request, response, notes), name_in(record, "custom_id", "request_id")
            if request is None and link in waiting:
                number = waiting.pop(link)
                read[number] = _joined(read[number], half)
                continue
            waiting.pop(link, None)
            if response is None:
                waiting[link] = len(read)
            read.append(half)
    return iter(read)


def _pair_order(file: File) -> tuple[str, bool]:
    is_response = bool(re.search("response|output", file.path.name[-16:]))
    return re.sub("request|response|input|output", "", file.name), is_response


def _conversation(record: Record, request: Record | None, response: Any, notes: Notes) -> Conversation:
    columns, answer = _columns(tuple(record)), response if isinstance(response, dict) else {}
    if answer.get("error"):
        notes.leave_out("response that is an error", "responses that are errors")
        response = None
    call = Call(turns_in(request, "user", notes), turns_in(response, "assistant", notes))
    holders = (record, request or {}, answer)
    scope = "" if _is_session(columns.get("scope", "")) else name_in(record, columns.get("scope", ""))
    time = record.get(columns.get("time", "")) or answer.get("created") or answer.get("created_at")
    outcome, complaints = _verdict(record, call)
    return Conversation(
        text_of(scope or _first_name(_USERS, *holders)),
        text_of(name_in(record, columns.get("id", "")) or name_in(answer, "id")),
        Moment.of(time),
        calls=(call,),
        session=_first_name(_SESSIONS, *holders),
        outcome=outcome or outcome_of(text_of(record.get(columns.get("outcome", "")))),
        complaints=complaints,
    )


def _verdict(record: Record, call: Call) -> tuple[str | None, tuple[Complaint, ...]]:
    thumbs = [liked for key in _RATINGS if key in record and (liked := is_liked(key, record[key])) is not None]
    correction = name_in(record, *_CORRECTIONS)
    if not correction and all(thumbs):
        return SUCCESS if thumbs else None, ()
    turns = (*call.sent, *call.reply)
    asked = up_to_the_question(turns)
    return FAILURE, (Complaint(asked, last_reply(turns[len(asked) :]), correction, name_in(record, *_COMMENTS)),)


def _joined(request: Conversation, response: Conversation) -> Conversation:
    call = Call(request.calls[0].sent, response.calls[0].reply)
    complaints = (*request.complaints, *response.complaints)[-1:]
    return replace(
        request,
        user=request.user or response.user,
        id=request.id or response.id,
        began=request.began if request.began.time else response.began,
        calls=(call,),
        outcome=response.outcome or request.outcome,
        complaints=tuple(replace(each, asked=call.sent, given=last_reply(call.reply)) for each in complaints),
    )


def _first_name(keys: Sequence[str], *records: Record) -> str:
    holders = (each for record in records for each in (record, record.get("metadata")) if isinstance(each, dict))
    return next(filter(None, (name_in(holder, *keys) for holder in holders)), "")


READER = Reader(_fits, _read, also_takes=_also_takes, declines=_declines)
