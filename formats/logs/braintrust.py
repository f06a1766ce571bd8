"""Reads the spans of a Braintrust project's logs. Its datasets and experiments are tables of cases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.messages import decoded
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.spans import SESSIONS, USERS, Span, add_span, object_in
from formats.logs.traces import Rating, Trace, conversations_of
from formats.source import File


def _fits(records: Sequence[Record]) -> bool:
    return any(map(_is_span, records[:10]))


def _is_span(record: Record) -> bool:
    keys = record.keys()
    is_logged = {"span_id", "created"} <= keys and bool(keys & {"output", "span_attributes", "log_id"})
    return is_logged and not keys & {"dataset_id", "experiment_id"}


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    traces = defaultdict[str, Trace](Trace)
    scorers: set[str] = set()
    rows = []
    for place, record in records_in(files):
        about = object_in(record, "span_attributes")
        if about.get("type") == "score" or about.get("purpose") == "scorer":
            scorers.add(name_in(record, "span_id"))
        rows.append((place, record))
    for place, record in rows:
        with reading(place):
            span = _span(record)
            if scorers & {span.id, span.parent}:
                notes.leave_out("span of a scorer", "spans of scorers")
            else:
                _add(traces[name_in(record, "root_span_id", "span_id")], span, record, notes)
    return conversations_of(traces, notes)


def _span(record: Record) -> Span:
    about, parents = object_in(record, "span_attributes"), decoded(record.get("span_parents"))
    key, root = name_in(record, "span_id"), name_in(record, "root_span_id")
    if "span_parents" not in record and root not in ("", key):
        parents = [root]
    began = Moment.of(object_in(record, "metrics").get("start") or record.get("created"))
    parent, kind = str(parents[0]) if parents else "", name_in(about, "type")
    return Span(key, parent, kind, name_in(about, "name"), began, record.get("input"), record.get("output"))


def _add(trace: Trace, span: Span, record: Record, notes: Notes) -> None:
    metadata = object_in(record, "metadata")
    trace.note(name_in(metadata, *USERS), name_in(metadata, *SESSIONS), span.began)
    add_span(trace, span, notes)
    scores = object_in(record, "scores").items()
    trace.ratings += (Rating(name, value, span.began, span.id) for name, value in scores if value is not None)
    expected = decoded(record.get("expected"))
    if expected not in (None, "", decoded(span.reply)):
        trace.ratings.append(Rating("expected", expected, span.began, span.id, corrects=True))


READER = Reader(_fits, _read)
