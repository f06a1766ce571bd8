"""The same exchange, as each tracer, gateway and coding agent logs it."""

import base64
import json

import pytest

from tests.formats.logs.test_langfuse import as_csv
from tests.formats.logs.written import assistant, notes, read, texts, user
from tests.scripted.models import jsonl

ASKED, SAID, RIGHT = "When is the bus?", "At nine.", "At ten."
EXCHANGE = f"user: {ASKED}\nassistant: {SAID}"
WITH_TOOL = f'user: {ASKED}\nassistant: [calls times {{"stop": 4}}]\ntimes (tool): 09:00\nassistant: {SAID}'
TIME, NANOS = "2026-03-02T08:00:00Z", "1772438400000000000"
SENT = [{"role": "system", "content": "Be brief."}, user(ASKED)]
OBSERVATION = {"id": "o", "traceId": "t", "type": "GENERATION", "startTime": TIME, "userId": "ines"} | {
    "input": json.dumps(SENT),
    "output": SAID,
}
CORRECTION = {"id": "c", "name": "output", "source": "API", "dataType": "CORRECTION", "value": RIGHT}
RUN = {"id": "r", "trace_id": "t", "run_type": "llm", "start_time": TIME, "session_id": "project"} | {
    "extra": {"metadata": {"user_id": "ines"}},
    "inputs": {"messages": SENT},
    "outputs": {"choices": [{"message": assistant(SAID)}]},
}
ROOT = {"span_id": "s", "created": TIME, "input": ASKED, "output": SAID, "metadata": {"user_id": "ines"}}
SPEND = {"request_id": "r", "call_type": "acompletion", "startTime": TIME, "user": "owner", "end_user": "ines"} | {
    "messages": {},
    "proxy_server_request": {"model": "m", "messages": SENT},
    "response": RUN["outputs"],
}
FRAME = {"context.trace_id": "t", "context.span_id": "s", "span_kind": "LLM", "start_time": TIME} | {
    "attributes.user": {"id": "ines"},
    "attributes.llm.input_messages": [{"message.role": "user", "message.content": ASKED}],
    "attributes.llm.output_messages": [{"message": assistant(SAID)}],
}
OF_THE_API = {"context": {"trace_id": "t", "span_id": "s"}, "span_kind": "LLM", "start_time": TIME} | {
    "attributes": {"user.id": "ines", "llm.input_messages.0.message.content": ASKED, "output.value": SAID}
}


def as_table(*rows):
    return as_csv([{k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()} for row in rows])


def typed(about):
    values = (each if isinstance(each, dict) else {"stringValue": each} for each in about.values())
    return [{"key": key, "value": value} for key, value in zip(about, values, strict=True)]


def span(about, number=0, **more):
    ids = {"traceId": "t", "spanId": str(number), "startTimeUnixNano": str(int(NANOS) + number * 10**9)}
    return ids | {"attributes": typed({"user.id": "ines"} | about)} | more


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def as_bytes(value):
    return {"bytesValue": base64.b64encode(json.dumps(value).encode()).decode()}


def logged(name, body):
    body = {"kvlistValue": {"values": typed(body)}}
    return {"eventName": name, "traceId": "t", "spanId": "0", "timeUnixNano": NANOS, "body": body}


EVENTS = [
    {"name": "gen_ai.user.message", "attributes": typed({"content": json.dumps([{"text": ASKED}])})},
    {"name": "gen_ai.choice", "attributes": typed({"message": json.dumps([{"text": SAID}])})},
]
RECORDS = [logged("gen_ai.user.message", {"content": ASKED}), logged("gen_ai.choice", {"message": SAID})]
IN_BYTES = {"gen_ai.prompt": as_bytes({"messages": SENT}), "gen_ai.completion": as_bytes(assistant(SAID))}
PARSER = span({"langsmith.span.kind": "parser", "gen_ai.prompt": "raw"}, 1, parentSpanId="0")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("langfuse", {"a.json": {"observations": [OBSERVATION], "scores": []}}),
        ("langfuse", {"a.jsonl": jsonl([{"data": [OBSERVATION], "meta": {}}, {"data": [], "meta": {}}])}),
        ("otlp", {"a.json": otlp(span(IN_BYTES), PARSER)}),
        ("otlp", {"a.json": otlp(span({}, events=EVENTS))}),
        ("otlp", {"a.jsonl": jsonl([otlp(span({})), {"resourceLogs": [{"scopeLogs": [{"logRecords": RECORDS}]}]}])}),
        ("litellm", {"a.json": [SPEND, SPEND | {"request_id": "e", "call_type": "aembedding"}]}),
        ("litellm", {"a.csv": as_table(SPEND)}),
        ("braintrust", {"a.json": {"events": [ROOT | {"expected": None}], "cursor": "x"}}),
        ("braintrust", {"a.csv": as_table(ROOT | {"expected": ""})}),
        ("langsmith", {"a.json": {"runs": [RUN], "cursors": {}}}),
        ("langsmith", {"a.csv": as_table(RUN)}),
        ("phoenix", {"a.jsonl": jsonl([FRAME])}),
        ("phoenix", {"a.csv": as_table(FRAME)}),
        ("phoenix", {"a.json": {"data": [OF_THE_API], "next_cursor": None}}),
    ],
)
def test_a_logged_exchange_is_one_episode_and_no_case(name, files):
    contents = read(files)
    assert (contents.format, contents.cases) == (name, ())
    assert [(each.scope, each.time.hour, each.text) for each in contents.episodes] == [("ines", 8, EXCHANGE)]


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": {"observations": [OBSERVATION], "scores": [CORRECTION | {"traceId": "t"}]}},
        {"a.json": [OBSERVATION], "b.json": {"data": [CORRECTION | {"subject": {"kind": "trace", "id": "t"}}]}},
        {"a.json": [ROOT | {"expected": RIGHT}]},
        {"a.json": [RUN], "b.json": [{"run_id": "r", "key": "note", "correction": {"output": RIGHT}}]},
    ],
)
def test_a_correction_is_the_right_answer(files):
    assert [(case.question, case.answer, case.wrong_answer) for case in read(files).cases] == [(ASKED, RIGHT, SAID)]


THUMB = {"name": "feedback", "dataType": "BOOLEAN", "value": False}


@pytest.mark.parametrize(
    "rows",
    [
        [OBSERVATION | {"user-feedback": [0]}],
        [OBSERVATION, THUMB | {"subject": {"kind": "observation", "id": "o", "traceId": "t"}}],
        [ROOT | {"scores": {"user_feedback": 0}}],
        [RUN | {"feedback_stats": {"thumbs": {"n": 1, "avg": 0.0}}}],
    ],
)
def test_a_thumbs_down_reports_the_question(rows):
    assert [case.question for case in read({"a.json": rows}).unanswered] == [ASKED]


def test_scores_that_were_fetched_without_their_subject_are_explained():
    assert "fields=subject" in notes(read({"a.json": [OBSERVATION], "b.json": [CORRECTION]}))


def test_a_braintrust_dataset_stays_a_table_of_cases():
    row = {"span_id": "s", "created": TIME, "dataset_id": "d", "input": ASKED, "expected": RIGHT}
    assert [case.answer for case in read({"a.json": [row]}).cases] == [RIGHT]


def test_the_sessions_that_litellm_makes_up_do_not_double_turns():
    request = {"messages": [*SENT, assistant(SAID), user("Sure?")]}
    later = SPEND | {"request_id": "r2", "session_id": "b", "startTime": "2026-03-02T08:01:00Z"}
    contents = read({"a.json": [SPEND | {"session_id": "a"}, later | {"proxy_server_request": request}]})
    assert texts(contents) == [EXCHANGE, f"user: Sure?\nassistant: {SAID}"]


def test_vercels_spans_give_each_turn_once():
    call = {"toolCallId": "c", "toolName": "times", "input": {"stop": 4}}
    outer = {"ai.prompt": json.dumps({"prompt": ASKED}), "ai.response.text": SAID}
    model = {"ai.prompt.messages": json.dumps(SENT), "ai.response.toolCalls": json.dumps([call])}
    tool = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "times", "ai.toolCall.result": '"09:00"'}
    spans = [span(outer), span(model, 1, parentSpanId="0"), span(tool, 2, parentSpanId="0")]
    assert texts(read({"a.json": otlp(*spans)})) == [WITH_TOOL]


def test_a_claude_code_session_keeps_what_was_said_in_its_project():
    said = [
        ("user", "Caveat", {"isMeta": True}),
        ("user", f"<system-reminder>Be brief.</system-reminder>{ASKED}", {}),
        ("assistant", [{"type": "thinking", "thinking": "Hm."}], {}),
        ("assistant", [{"type": "tool_use", "id": "c", "name": "times", "input": {"stop": 4}}], {}),
        ("user", "Search the timetable.", {"isSidechain": True}),
        ("user", [{"type": "tool_result", "tool_use_id": "c", "content": "09:00"}], {"cwd": "/bus/data"}),
        ("assistant", SAID, {}),
        ("user", [{"type": "text", "text": "[Request interrupted by user for tool use]"}], {}),
        ("user", "<bash-input>ls</bash-input>", {}),
        ("user", "<bash-stdout>stops.csv</bash-stdout><bash-stderr></bash-stderr>", {}),
    ]
    shared = {"sessionId": "s", "cwd": "/bus", "timestamp": TIME}
    rows = [
        shared | {"type": role, "uuid": str(number), "message": {"role": role, "content": content}} | more
        for number, (role, content, more) in enumerate(said)
    ]
    contents = read({"a.jsonl": jsonl([{"type": "summary"}, *rows]), "resumed.jsonl": jsonl(rows[:3])})
    assert [(each.scope, each.text) for each in contents.episodes] == [("/bus", f"{WITH_TOOL}\nuser: ls")]


@pytest.mark.parametrize(
    "note",
    [
        "",
        "# Context from my IDE setup:\n\n## Open tabs:\n- stops.csv\n\n## My request for Codex:\n",
        "# Files mentioned by the user:\n\n## map.png: /bus/map.png\n\n## My request for Codex:\n",
        "<image name=[Image #1]>\n</image>\n",
    ],
)
def test_a_codex_session_keeps_what_was_said_in_its_project(note):
    items = [
        user("# AGENTS.md instructions for /bus\n\nBe brief."),
        user("<environment_context>\n<cwd>/bus</cwd>\n</environment_context>"),
        user([{"type": "input_text", "text": note + ASKED}]),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c", "name": "times", "arguments": '{"stop": 4}'},
        {"type": "function_call_output", "call_id": "c", "output": "09:00"},
        assistant([{"type": "output_text", "text": SAID}]),
    ]
    rows = [
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/bus", "source": "cli"}},
        *({"type": "response_item", "timestamp": TIME, "payload": item} for item in items),
        {"type": "event_msg", "payload": {"type": "agent_message", "message": SAID}},
    ]
    assert [(each.scope, each.text) for each in read({"a.jsonl": jsonl(rows)}).episodes] == [("/bus", WITH_TOOL)]


def test_a_corrected_question_spells_its_accents_as_its_episode_does():
    record = {"messages": [user("Which cafe\u0301?")], "response": SAID, "correction": RIGHT}
    contents = read({"a.jsonl": jsonl([record])})
    assert texts(contents) == [f"user: Which caf\u00e9?\nassistant: {SAID}"]
    assert [case.question for case in contents.cases] == ["Which caf\u00e9?"]
