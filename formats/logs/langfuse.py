"""Reads Langfuse's downloads of a trace, its API's pages, and its bulk exports of traces, observations and scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from formats.base import reading
from formats.logs.feedback import is_liked
from formats.logs.files import records_in
from formats.logs.messages import decoded
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.spans import Span, add_span, object_in, objects_in
from formats.logs.traces import Rating, Trace, call_of, conversations_of
from formats.source import File
from formats.tables.columns import loose

_loose = lru_cache(maxsize=1_024)(loose)
_OF_A_TRACE = {"observations", "scores", "projectid", "htmlpath", "bookmarked", "sessionid"}
_OF_A_DATASET = {"text", "question", "answer", "expected", "expectedoutput", "messages", "rubric"}
_KINDS = {"GENERATION": "llm", "TOOL": "tool"}


def _fits(records: Sequence[Record]) -> bool:
    return any(_kind(_row(record)) for record in records[:10])


def _row(record: Record) -> dict[str, Any]:
    """Normalise a record's keys and nulls. Downloads have camelCase, and bulk exports snake_case. CSV has no null."""
    return {_loose(key): None if value in ("", "\\N", "null") else value for key, value in record.items()}


def _kind(row: Record) -> str:
    keys = row.keys()
    if keys & _OF_A_DATASET:
        return ""
    if isinstance(row.get("trace"), dict) and ("observations" in row or _kind(_row(row["trace"]))):
        return "download"
    if {"id", "traceid", "starttime", "type"} <= keys:
        return "observation"
    is_valued = "name" in keys and keys & {"value", "stringvalue"}
    if is_valued and len(keys & {"traceid", "subject", "datatype", "source"}) > 1:
        return "score"
    if "id" not in keys and any(_kind(each) == "observation" for each in _rows(row, "observations")[:1]):
        return "observations"  # the download since version 4, which has no row for the trace
    is_marked = keys & _OF_A_TRACE or {"userid", "name"} <= keys
    return "trace" if {"id", "timestamp"} <= keys and keys & {"input", "observations"} and is_marked else ""


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    traces = defaultdict[str, Trace](Trace)
    for place, record in records_in(files):
        with reading(place):
            row = _row(record)
            match _kind(row):
                case "download":
                    _add_trace(traces, _row(row["trace"]), row, notes)
                case "observations":
                    _add_observations(traces, row, notes)
                case "trace":
                    _add_trace(traces, row, {}, notes)
                    traces[str(row["id"])].ratings += _score_columns(record)
                case "observation":
                    _add_observation(traces[name_in(row, "traceid")], row, notes)
                    traces[name_in(row, "traceid")].ratings += _score_columns(record)
                case "score":
                    _add_score(traces, row, notes)
                case _:
                    raise ValueError("this is no trace, observation or score of Langfuse")
    return conversations_of(traces, notes)


def _add_trace(traces: dict[str, Trace], row: Record, beside: Record, notes: Notes) -> None:
    trace = traces[str(row["id"])]
    trace.note(name_in(row, "userid"), name_in(row, "sessionid"), Moment.of(row.get("timestamp")))
    trace.whole = call_of(row.get("input"), row.get("output"), Notes()) or trace.whole
    for observation in _rows(beside, "observations") or _rows(row, "observations"):
        _add_observation(trace, observation, notes)
    for holder in (row, beside):
        trace.ratings += map(_rating, _rows(holder, "scores"))
        trace.ratings += (_rating({"datatype": "CORRECTION", **each}) for each in _rows(holder, "corrections"))


def _add_observations(traces: dict[str, Trace], download: Record, notes: Notes) -> None:
    observations = _rows(download, "observations")
    for row in observations:
        _add_observation(traces[name_in(row, "traceid")], row, notes)
    corrections = [{"datatype": "CORRECTION", **each} for each in _rows(download, "corrections")]
    for row in (*_rows(download, "scores"), *corrections):
        _add_score(traces, {"traceid": observations[0]["traceid"], **row}, notes)


def _add_observation(trace: Trace, row: Record, notes: Notes) -> None:
    began, kind = Moment.of(row.get("starttime")), name_in(row, "type").upper()
    trace.note(name_in(row, "userid"), name_in(row, "sessionid"), began)
    parent = name_in(row, "parentobservationid")
    if parent == f"t-{row.get('traceid')}" or name_in(row, "isrootobservation").lower() == "true":
        parent = ""
    if kind not in ("SPAN", "AGENT", "CHAIN"):  # an event or a lookup at the top is not the application's exchange
        parent = parent or name_in(row, "traceid", "type")
    sent, reply = row.get("input"), row.get("output")
    span = Span(name_in(row, "id"), parent, _KINDS.get(kind, ""), name_in(row, "name"), began, sent, reply)
    add_span(trace, span, notes, "observation")


def _add_score(traces: dict[str, Trace], row: Record, notes: Notes) -> None:
    """Add a score to its trace. Version 3 of the API of scores names the trace in `subject`."""
    subject = _row(object_in(row, "subject"))
    if subject.get("kind") == "trace":
        row = {**row, "traceid": subject["id"]}
    elif subject.get("kind") == "observation":
        row = {**row, "traceid": subject.get("traceid"), "observationid": subject["id"]}
    if key := name_in(row, "traceid"):
        traces[key].ratings.append(_rating(row))
        return
    notes.leave_out("score that names no trace", "scores that name no trace")
    if not row.keys() & {"subject", "traceid"}:
        notes.remarks.append("Langfuse says which trace a score is about only if you fetch it with fields=subject.")


def _score_columns(record: Record) -> Iterator[Rating]:
    """Yield the thumbs in a row of an exported table, which has a column for each score."""
    for name in filter(_names_a_thumb, record):
        values = decoded(record[name])
        listed = values if isinstance(values, list) else [values]
        yield from (Rating(name, each) for each in listed if each not in (None, ""))


@lru_cache(maxsize=1_024)
def _names_a_thumb(column: str) -> bool:
    return is_liked(column, 1) is not None


def _rating(row: Record) -> Rating:
    kind = name_in(row, "datatype").upper()
    keys = ("value", "stringvalue") if kind in ("NUMERIC", "BOOLEAN") else ("longstringvalue", "stringvalue", "value")
    value = next((row[key] for key in keys if row.get(key) is not None), None)
    corrects = kind == "CORRECTION" and value not in (0, "0", "0.0")  # where the text was not exported
    given, step = Moment.of(row.get("timestamp")), name_in(row, "observationid")
    return Rating(
        name_in(row, "name"), value, given, step, corrects, row.get("source") == "EVAL", name_in(row, "comment")
    )


def _rows(holder: Record, key: str) -> list[dict[str, Any]]:
    """Return the objects in a list. The API's list of traces has only ids for observations and scores."""
    return [_row(each) for each in objects_in(holder, key)]


READER = Reader(_fits, _read)
