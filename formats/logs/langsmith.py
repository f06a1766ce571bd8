"""Reads LangSmith's runs and their feedback, from its API, its SDK or a bulk export."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from formats.base import reading
from formats.logs.files import records_in
from formats.logs.model import Conversation, Moment, Notes, Reader, Record, name_in
from formats.logs.spans import SESSIONS, USERS, Span, add_span, object_in, objects_in
from formats.logs.traces import Rating, Trace, conversations_of
from formats.source import File


def _fits(records: Sequence[Record]) -> bool:
    return any(_is_run(record) or _is_feedback(record) for record in records[:10])


def _is_run(record: Record) -> bool:
    return "run_type" in record and bool(record.keys() & {"inputs", "dotted_order", "trace_id"})


def _is_feedback(record: Record) -> bool:
    return {"run_id", "key"} <= record.keys() and bool(record.keys() & {"score", "correction", "feedback_source"})


def _read(files: Sequence[File], notes: Notes) -> Iterator[Conversation]:
    traces = defaultdict[str, Trace](Trace)
    trace_of_run: dict[str, str] = {}
    ratings: list[Rating] = []
    for place, record in records_in(files):
        with reading(place):
            if _is_feedback(record):
                ratings += _feedback(record)
                continue
            if not _is_run(record):
                raise ValueError("this is no run or feedback of LangSmith")
            key = name_in(record, "trace_id", "parent_run_id", "id") or place
            for run in _with_children(record):
                trace_of_run[name_in(run, "id")] = key
                _add(traces[key], run, notes)
    for rating in ratings:
        traces[trace_of_run.get(rating.step, rating.step)].ratings.append(rating)
    return conversations_of(traces, notes)


def _with_children(run: Record) -> Iterator[Record]:
    yield run
    for child in objects_in(run, "child_runs"):
        yield from _with_children({"parent_run_id": run.get("id"), **child})


def _add(trace: Trace, run: Record, notes: Notes) -> None:
    key, began = name_in(run, "id"), Moment.of(run.get("start_time"))
    metadata = object_in(object_in(run, "extra"), "metadata") or object_in(run, "metadata")
    trace.note(name_in(metadata, *USERS), name_in(metadata, *SESSIONS), began)  # the run's session_id is its project
    kind, sent, reply = name_in(run, "run_type").lower(), object_in(run, "inputs"), object_in(run, "outputs")
    result = reply.get("output", reply or None) if kind == "tool" else reply
    add_span(trace, Span(key, name_in(run, "parent_run_id"), kind, name_in(run, "name"), began, sent, result), notes)
    for name, stats in object_in(run, "feedback_stats").items():
        if isinstance(stats, dict) and stats.get("avg") is not None and not 0 < stats["avg"] < 1:
            trace.ratings.append(Rating(name, stats["avg"], step=key))


def _feedback(record: Record) -> Iterator[Rating]:
    name, run, comment = name_in(record, "key"), name_in(record, "run_id"), name_in(record, "comment")
    given = Moment.of(record.get("created_at"))
    by_model = object_in(record, "feedback_source").get("type") in ("model", "auto_eval")
    value = record.get("value") if record.get("score") in (None, "") else record["score"]
    if value is not None:
        yield Rating(name, value, given, run, by_model=by_model, comment=comment)
    if record.get("correction") and not by_model and "score" not in object_in(record, "correction"):
        correction = object_in(record, "correction").get("outputs", record["correction"])
        yield Rating(name, correction, given, run, corrects=True, comment=comment)


READER = Reader(_fits, _read)
