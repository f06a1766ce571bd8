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
from formats.logs.traces import Rating, Step, Trace, call_of, conversations_of, tool_step
from formats.source import File
from formats.tables.columns import loose

_loose = lru_cache(maxsize=1_024)(loose)
_OF_A_TRACE = {"observations", "scores", "projectid", "htmlpath", "bookmarked", "sessionid"}
_OF_A_DATASET = {"text", "question", "answer", "expected", "expectedoutput", "messages", "rubric"}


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
    if {"traceid", "name"} <= keys and keys & {"value", "stringvalue"} and keys & {"datatype", "source"}:
        return "score"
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
                case "trace":
                    _add_trace(traces, row, {}, notes)
                case "observation":
                    _add_observation(traces[name_in(row, "traceid")], row, notes)
                case "score":
                    traces[name_in(row, "traceid")].ratings.append(_rating(row))
                case _:
                    raise ValueError("this is no trace, observation or score of Langfuse")
    return conversations_of(traces, notes)


def _add_trace(traces: dict[str, Trace], row: Record, beside: Record, notes: Notes) -> None:
    trace = traces[str(row["id"])]
    trace.note(name_in(row, "userid"), name_in(row, "sessionid"), Moment.of(row.get("timestamp")))
    trace.whole = call_of(row.get("input"), row.get("output"), Notes()) or trace.whole
    for observation in _rows(beside.get("observations")) or _rows(row.get("observations")):
        _add_observation(trace, observation, notes)
    for holder in (row, beside):
        trace.ratings += map(_rating, _rows(holder.get("scores")))
        trace.ratings += (_rating({"datatype": "CORRECTION", **each}) for each in _rows(holder.get("corrections")))
    for name, cell in row.items():  # the table of traces is exported with a column for each score
        values = decoded(cell) if name.endswith(("feedback", "thumbs", "helpful")) else None
        listed = values if isinstance(values, list) else [values]
        trace.ratings += (Rating("feedback", each) for each in listed if is_liked("feedback", each) is not None)


def _add_observation(trace: Trace, row: Record, notes: Notes) -> None:
    began, kind = Moment.of(row.get("starttime")), name_in(row, "type").upper()
    trace.note(name_in(row, "userid"), name_in(row, "sessionid"), began)
    key, sent, reply = name_in(row, "id") or str(len(trace.steps)), row.get("input"), row.get("output")
    if kind == "TOOL":
        trace.steps[key] = tool_step(began, name_in(row, "name"), sent, reply)
    elif kind == "GENERATION" and (call := call_of(sent, reply, notes)):
        trace.steps[key] = Step(began, call)
    else:
        if not (trace.whole or row.get("parentobservationid")) and kind in ("SPAN", "AGENT", "CHAIN"):
            trace.whole = call_of(sent, reply, Notes())
        notes.leave_out("observation with no call of a model or tool", "observations with no call of a model or tool")


def _rating(row: Record) -> Rating:
    kind = name_in(row, "datatype").upper()
    keys = ("value", "stringvalue") if kind in ("NUMERIC", "BOOLEAN") else ("longstringvalue", "stringvalue", "value")
    value = next((row[key] for key in keys if row.get(key) is not None), None)
    corrects = kind == "CORRECTION" and value not in (0, "0", "0.0")  # where the text was not exported
    given, step = Moment.of(row.get("timestamp")), name_in(row, "observationid")
    return Rating(
        name_in(row, "name"), value, given, step, corrects, row.get("source") == "EVAL", name_in(row, "comment")
    )


def _rows(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a list. The API's list of traces has only ids for observations and scores."""
    listed = decoded(value)
    return [_row(each) for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


READER = Reader(_fits, _read)
