import base64
import json

import pytest

from formats.records import DataError
from tests.formats.logs.written import notes, read, texts
from tests.scripted.models import jsonl


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {"arrayValue": {"values": list(map(typed, value))}} if isinstance(value, list) else {"stringValue": value}


def pairs(values):
    return [{"key": key, "value": typed(value)} for key, value in values.items()]


def envelope(number, attributes, trace=None, **more):
    span = {
        "traceId": trace or f"{number:032x}",
        "spanId": f"{number:016x}",
        "startTimeUnixNano": str((1_770_000_000 + number) * 10**9),
        "attributes": pairs(attributes),
    }
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": [span | more]}]}]}


def chat(*said, write=json.dumps):
    roles = ["user", "assistant"] * len(said)
    messages = [{"role": r, "parts": [{"type": "text", "content": t}]} for r, t in zip(roles, said, strict=False)]
    return {"gen_ai.input.messages": write(messages[:-1]), "gen_ai.output.messages": write(messages[-1:])}


@pytest.mark.parametrize("write", [json.dumps, list])
def test_a_collectors_lines_store_each_turn_once(write):
    lines = [envelope(2, chat("a", "b", "c", "d", write=write)), envelope(1, chat("a", "b", write=write))]
    assert texts(read({"spans.jsonl": jsonl(lines)})) == ["user: a\nassistant: b", "user: c\nassistant: d"]


def test_the_user_may_be_on_another_span_with_the_id_in_base64():
    other = envelope(2, {"user.id": "u7"}, base64.b64encode((1).to_bytes(16)).decode())
    assert [each.scope for each in read({"a.json": [envelope(1, chat("a", "b")), other]}).episodes] == ["u7"]


def test_numbered_messages_are_in_the_order_of_their_numbers():
    flat = {f"llm.input_messages.{n}.message.content": str(n) for n in sorted(range(12), key=str)}
    assert texts(read({"a.json": envelope(1, flat)})) == ["\n".join(f"user: {n}" for n in range(12))]


def test_a_thumbs_down_in_an_event_asks_for_the_right_answer():
    event = {"attributes": pairs({"gen_ai.evaluation.name": "user_feedback", "gen_ai.evaluation.score.value": "0"})}
    assert [case.question for case in read({"a.json": envelope(1, chat("a", "b"), events=[event])}).unanswered] == ["a"]


def test_spans_that_recorded_no_content_are_refused():
    with pytest.raises(DataError, match="Export them with their inputs and outputs"):
        read({"a.json": envelope(1, {"gen_ai.operation.name": "chat"})})


def test_messages_that_the_tracer_cut_short_are_kept_as_far_as_they_go():
    attributes = chat("A long 🙂 question", "b")
    attributes["gen_ai.input.messages"] = attributes["gen_ai.input.messages"].partition("tion")[0]
    contents = read({"a.json": envelope(1, attributes)})
    assert texts(contents) == ["user: A long 🙂 ques\nassistant: b"]
    assert "cut short" in notes(contents)


@pytest.mark.parametrize("kind", [{"llm.request.type": "embedding"}, {"gen_ai.operation.name": "embeddings"}])
def test_a_text_that_was_embedded_is_no_turn(kind):
    embedded = envelope(2, {"gen_ai.prompt.0.content": "The handbook, page 3", **kind}, f"{1:032x}")
    assert texts(read({"a.json": [envelope(1, chat("a", "b")), embedded]})) == ["user: a\nassistant: b"]
