"""A tool loop gives a provider its own turns back as they came."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from evolution.reflectors.investigating import InvestigatingReflector
from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Request, Tool, ToolCall
from mstar_runtime.door import Door
from mstar_runtime.endpoint import Endpoint, EndpointSettings
from mstar_runtime.errors import Rejected
from tests.scripted import reasoners
from tests.scripted.server import ScriptedServer, error

ASK = Request((Message("user", "Where is it?"),), "reflect", tools=(Tool("find", "Finds it.", {"type": "object"}),))
RESULT = Message("tool", "attic", tool_call_id="a")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("tests.scripted.server.Call.messages", [])  # the providers here read the body themselves
    with ScriptedServer(lambda call: "unused") as server:
        yield server


def door_to(server, provider, dialect="chat", remember=lambda quirk: None):
    server.fault = provider
    endpoint = Endpoint(EndpointSettings(server.url, "agent", dialect=dialect), remember=remember)
    return Door(endpoint, NoStore(), Throttle(1), 1)


def loop(door):
    reply = door.ask(ASK)
    result = replace(RESULT, tool_call_id=reply.tool_calls[0].id)
    return door.ask(replace(ASK, messages=(*ASK.messages, reply.message, result)))


@pytest.mark.parametrize(
    ("provider", "given"),
    [
        (reasoners.deepseek, {"reasoning_content": "Look first."}),
        (reasoners.gemini, {"tool_calls": [reasoners.SIGNED]}),
        (lambda call: reasoners.step(call, novel=[{"x": 1}], refusal=None, annotations=[]), {"novel": [{"x": 1}]}),
    ],
)
def test_a_turn_goes_back_whole_and_is_not_refused(server, provider, given):
    assert loop(door_to(server, provider)).text == "attic"
    turn = {"role": "assistant", "content": None, "tool_calls": [reasoners.CALL]} | given
    assert [reasoners.turns(call) for call in server.calls] == [[], [turn]]


def test_responses_gets_its_items_back_in_order(server):
    assert loop(door_to(server, reasoners.responses, "responses")).text == "attic"
    assert server.calls[1].body["input"][1:-1] == reasoners.ITEMS


@pytest.mark.parametrize("provider", [reasoners.deepseek, reasoners.gemini])
def test_a_case_that_ends_in_a_logged_result_is_refused_once_and_answered(server, provider):
    door = door_to(server, provider)
    logged = Message("assistant", "", (ToolCall("a", "find", "{}"),))
    case = replace(ASK, messages=(*ASK.messages, logged, RESULT), stage="answer")
    assert [door.ask(case).text, door.ask(case).text, len(server.calls)] == ["attic", "attic", 3]
    loop(door)
    assert any(real in str(server.calls[-1].body) for real in ("Look first.", "c2lnbg=="))


@pytest.mark.parametrize(
    ("dialect", "provider"),
    [
        ("chat", reasoners.strict),
        (
            "responses",
            lambda call: reasoners.responses(
                call, [{"type": "reasoning", "id": "rs_1", "summary": []}, reasoners.ITEMS[2]]
            ),
        ),
    ],
)
def test_an_endpoint_that_refuses_its_own_turn_gets_a_plain_one(server, dialect, provider):
    remembered = []
    assert loop(door_to(server, provider, dialect, remembered.append)).text == "attic"
    assert not remembered, "one refused turn must not stop the reasoning of later work from going back"


def test_a_refusal_that_no_change_helps_is_raised(server):
    door = door_to(
        server, lambda call: error(400, "messages.1 is bad") if reasoners.turns(call) else reasoners.step(call)
    )
    with pytest.raises(Rejected, match="is bad"):
        loop(door)


def test_a_call_that_had_no_id_goes_back_with_the_one_that_its_result_names(server):
    bare = {"function": {"name": "find", "arguments": {}}}
    loop(door_to(server, lambda call: reasoners.step(call, bare)))
    assert reasoners.turns(server.calls[1])[0]["tool_calls"] == [reasoners.CALL | {"id": "call_0"}]


def test_the_reflector_returns_the_reasoning_of_steps_and_of_replies_in_words(server):
    reflector = InvestigatingReflector(door_to(server, reasoners.deepseek), steps=3)
    reflector._investigate("Why?", SimpleNamespace(offered=ASK.tools, use=lambda call, key: "attic"))
    turns = reasoners.turns(server.calls[-1])
    assert {("tool_calls" in turn, turn["reasoning_content"]) for turn in turns} == {
        (True, "Look first."),
        (False, "Look first."),
    }
