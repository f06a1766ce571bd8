"""A model calls tools and reads their results, over real HTTP, in both dialects."""

import json
from dataclasses import replace

import pytest

from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Request, Tool, ToolCall
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings
from tests.scripted.server import NO_USAGE, Fault, ScriptedServer, error

THING = {"type": "object", "properties": {"thing": {"type": "string"}}}
ASK = Request((Message("user", "Where are they?"),), "answer", tools=(Tool("find", "Finds a thing.", THING),))
PLACES = {"kettle": "attic", "ladder": "shed"}
both_dialects = pytest.mark.parametrize("dialect", ["chat", "responses"])


@pytest.fixture
def server():
    def respond(call):
        return " and ".join(call.results) or [(call.tools[0], {"thing": thing}) for thing in PLACES]

    with ScriptedServer(respond) as server:
        yield server


def door_to(server, dialect="chat"):
    return Door(Endpoint(EndpointSettings(server.url, "agent", dialect=dialect)), NoStore(), Throttle(1), 1)


def one_round(door):
    calls = door.ask(ASK).tool_calls
    results = [Message("tool", PLACES[json.loads(call.arguments)["thing"]], tool_call_id=call.id) for call in calls]
    return door.ask(replace(ASK, messages=(*ASK.messages, Message("assistant", "", calls), *results)))


def completion(*calls):
    return Fault(body={"choices": [{"message": {"content": None, "tool_calls": calls}, "finish_reason": "tool_calls"}]})


@both_dialects
def test_a_reply_holds_the_calls_in_order(server, dialect):
    assert door_to(server, dialect).ask(ASK).tool_calls == (
        ToolCall("scripted_0", "find", '{"thing": "kettle"}'),
        ToolCall("scripted_1", "find", '{"thing": "ladder"}'),
    )


@both_dialects
def test_the_model_answers_from_the_results(server, dialect):
    assert one_round(door_to(server, dialect)).text == "attic and shed"


@pytest.mark.parametrize(
    ("dialect", "tool"),
    [
        ("chat", {"function": {"name": "find", "description": "Finds a thing.", "parameters": THING}}),
        ("responses", {"name": "find", "description": "Finds a thing.", "parameters": THING, "strict": False}),
    ],
)
def test_a_tool_is_offered_in_openais_form(server, dialect, tool):
    door_to(server, dialect).ask(ASK)
    assert server.calls[0].body["tools"] == [{"type": "function", **tool}]


def test_chat_completions_gets_the_round_as_messages(server):
    one_round(door_to(server))
    calls = [
        {
            "id": f"scripted_{n}",
            "type": "function",
            "function": {"name": "find", "arguments": f'{{"thing": "{thing}"}}'},
        }
        for n, thing in enumerate(PLACES)
    ]
    assert server.calls[1].body["messages"][1:] == [
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "content": "attic", "tool_call_id": "scripted_0"},
        {"role": "tool", "content": "shed", "tool_call_id": "scripted_1"},
    ]


def test_responses_gets_the_round_as_items(server):
    one_round(door_to(server, "responses"))
    assert server.calls[1].body["input"][1:] == [
        {"type": "function_call", "call_id": "scripted_0", "name": "find", "arguments": '{"thing": "kettle"}'},
        {"type": "function_call", "call_id": "scripted_1", "name": "find", "arguments": '{"thing": "ladder"}'},
        {"type": "function_call_output", "call_id": "scripted_0", "output": "attic"},
        {"type": "function_call_output", "call_id": "scripted_1", "output": "shed"},
    ]


@both_dialects
def test_a_request_without_tools_names_none(server, dialect):
    server.respond = lambda call: "Leeds"
    door_to(server, dialect).ask(replace(ASK, tools=()))
    assert "tool" not in json.dumps(server.calls[0].body)


@both_dialects
def test_arguments_that_are_not_json_reach_the_caller_as_written(server, dialect):
    server.respond = lambda call: [("find", '{"thing": ')]
    assert door_to(server, dialect).ask(ASK).tool_calls[0].arguments == '{"thing": '


@both_dialects
def test_where_the_endpoint_reports_no_usage_the_calls_count_as_output(server, dialect):
    server.fault, server.respond = NO_USAGE, lambda call: [("find", "x" * 396)]
    assert door_to(server, dialect).ask(ASK).usage.output_tokens == 100


@both_dialects
def test_where_the_endpoint_reports_no_usage_tools_and_earlier_calls_count_as_input(server, dialect):
    server.fault = NO_USAGE
    earlier = Message("assistant", "", (ToolCall("a", "find", "x" * 400),)), Message("tool", "attic", tool_call_id="a")
    request = Request((*ASK.messages, *earlier), "answer", tools=(Tool("find", "y" * 400, THING),))
    assert door_to(server, dialect).ask(request).usage.input_tokens > 200


def test_a_model_that_takes_tools_only_through_responses_is_asked_there(server):
    refusal = error(400, "Function tools with reasoning_effort are not supported here. Use /v1/responses instead.")
    server.fault = lambda call: refusal if call.route == "chat/completions" else None
    assert one_round(door_to(server)).text == "attic and shed"


def test_a_call_with_no_id_and_an_object_for_arguments_is_read(server):
    server.fault = completion({"function": {"name": "find", "arguments": {"thing": "kettle"}}})
    assert door_to(server).ask(ASK).tool_calls == (ToolCall("call_0", "find", '{"thing": "kettle"}'),)


@pytest.mark.parametrize(
    "message",
    [
        Message("user", "Where?"),
        Message("assistant", "", (ToolCall("a", "find", "{}"),)),
        Message("tool", "attic", tool_call_id="a"),
    ],
)
def test_a_message_comes_back_whole_from_json(message):
    assert Message.from_json(json.loads(json.dumps(message.to_json()))) == message


def test_a_call_is_written_as_stored_digests_have_it():
    stored = ["assistant", "", [["a", "find", "{}", ""]], ""]
    assert json.dumps(Message.from_json(stored).to_json()) == json.dumps(stored)
