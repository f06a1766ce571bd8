"""A trace is read as what its models were sent and what they said."""

import json

import pytest

from formats import read_files
from formats.base import Options
from formats.source import files_at
from tests.formats.logs.written import assistant, notes, read, texts, user

QUESTION, ANSWER = "Refund order 7.", "Done."
CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": '{"order": 7}'}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Refunded"}
FIRST, SECOND = ([user(QUESTION)], CALL), ([user(QUESTION), CALL, RESULT], assistant(ANSWER))
EXCHANGE = f"user: {QUESTION}\nassistant: {ANSWER}"
REFUND = f'user: {QUESTION}\nassistant: [calls refund {{"order": 7}}]\nrefund (tool): Refunded\nassistant: {ANSWER}'


def traced(*steps, given=None, returned=None, scores=()):
    """Read a download with these steps, each an input, an output and, for a tool, its name."""
    observations = [
        {"id": f"o{number}", "traceId": "t", "startTime": f"2026-03-02T10:00:0{number}Z"}
        | {"type": "TOOL" if tool else "GENERATION", "name": "".join(tool), "input": sent, "output": reply}
        for number, (sent, reply, *tool) in enumerate(steps)
    ]
    trace = {"id": "t", "timestamp": "2026-03-02T10:00:00Z", "userId": "u", "input": given, "output": returned}
    return read({"trace.json": {"trace": trace | {"scores": list(scores)}, "observations": observations}})


def dumped(kind, text):
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", kind], "kwargs": {"content": text}}


@pytest.mark.parametrize(
    "steps",
    [
        [FIRST, FIRST, SECOND, SECOND],
        [({"prompt": QUESTION}, ANSWER), FIRST, SECOND],
        [FIRST, (f"developer: Be brief.\nuser: {QUESTION}", "None"), SECOND],
        [FIRST, SECOND, (f"system: Be brief.\nuser: {QUESTION}\nassistant: None\ntool: 'Refunded'", ANSWER)],
        [({"prompt": QUESTION}, [{"toolCallId": "c", "toolName": "refund", "input": '{"order":7}'}]), FIRST, SECOND],
        [FIRST, ({"order": 7}, "Refunded", "refund"), ('{"order":7}', RESULT, "refund"), (None, ANSWER)],
    ],
    ids=["two tracers", "a wrapper", "no reply", "a transcript", "bare calls", "a tool"],
)
def test_a_call_that_is_traced_twice_is_stored_once(steps):
    assert texts(traced(*steps)) == [REFUND]


def test_a_call_that_the_model_makes_again_is_kept():
    again = [(SECOND[0], CALL), ([*SECOND[0], CALL, RESULT | {"content": "Refunded again"}], ANSWER)]
    assert texts(traced(FIRST, *again))[0].count("[calls refund") == 2


@pytest.mark.parametrize("given", [{"job": 4, "retries": 2}, {"args": ["orders"], "kwargs": {}}, "run"])
def test_a_wrappers_arguments_and_result_are_no_turns(given):
    assert texts(traced(FIRST, SECOND, given=given, returned={"ok": True})) == [REFUND]


def test_the_application_fills_in_what_no_model_call_has():
    assert texts(traced(FIRST, given=QUESTION, returned=ANSWER))[0].endswith(f"]\nassistant: {ANSWER}")
    assert texts(traced((None, ANSWER), given=QUESTION)) == [EXCHANGE]


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        ({"run": {"event": {"role": "user", "parts": [{"text": QUESTION}]}}}, {"content": assistant(ANSWER)}),
        ({"contents": [{"parts": [{"text": QUESTION}]}]}, {"candidates": [{"content": {"parts": [{"text": ANSWER}]}}]}),
        ([[dumped("HumanMessage", QUESTION)]], {"generations": [[{"message": dumped("AIMessageChunk", ANSWER)}]]}),
        ({"messages": [["human", QUESTION]]}, {"agent": {"messages": [{"type": "ai", "data": {"content": ANSWER}}]}}),
        ([f"role=<Role.USER: 'user'> content={QUESTION!r} timer=<Timer at 0x1>"], f"AIMessage(content={ANSWER!r})"),
        (str([user(QUESTION)]), assistant(json.dumps([{"type": "text", "text": ANSWER}]))),
    ],
)
def test_serialised_messages_are_plain_turns(sent, reply):
    assert texts(traced((sent, reply))) == texts(traced(given=sent, returned=reply)) == [EXCHANGE]


def test_a_case_asks_the_question_and_not_the_runners_arguments():
    given = {"user_id": "u", "new_message": {"role": "user", "parts": [{"text": QUESTION}]}}
    correction = {"name": "output", "dataType": "CORRECTION", "stringValue": '{"refund": {"order": 7}}'}
    [case] = traced(([user(QUESTION)], ANSWER), given=given, scores=[correction]).cases
    assert (case.question, case.answer) == (QUESTION, '{"refund": {"order": 7}}')


@pytest.mark.parametrize("sent", [{"payload": {"words": "Zebra"}}, "role='user' content='Zebra"])
def test_what_cannot_be_read_is_counted_and_shown(sent):
    for contents in (traced((sent, ANSWER)), traced(given=sent, returned=ANSWER)):
        assert texts(contents) == [f"assistant: {ANSWER}"]
        assert "1 text that cannot be read" in notes(contents)
        assert "Zebra" in notes(contents)


def test_a_reply_in_json_is_what_the_model_said():
    assert texts(traced((QUESTION, '{"refund": true}'))) == [f'user: {QUESTION}\nassistant: {{"refund": true}}']


def test_a_tools_screenshot_is_left_out_and_counted():
    parts = [{"type": "text", "text": "Refunded"}, {"type": "image", "mimeType": "image/png", "data": "AAAA"}]
    contents = traced(FIRST, ({"order": 7}, parts, "refund"), returned=ANSWER)
    assert texts(contents) == [REFUND]
    assert "1 image" in notes(contents)


@pytest.mark.parametrize(("name", "turns"), [("agno", 4), ("google-adk", 4), ("langgraph-js", 4), ("vercel-aisdk", 3)])
def test_real_traces(samples, name, turns):
    contents = read_files(files_at(sorted((samples / "traces").glob(f"{name}-*"))), Options())
    assert f"Kept: {turns} turns, with 1 tool call." in notes(contents)
