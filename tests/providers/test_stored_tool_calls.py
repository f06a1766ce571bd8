"""A reply that calls tools is stored and replayed like any other."""

from dataclasses import replace

import pytest

from mstar_runtime.chat import Message, Request, Tool, ToolCall
from providers.billing.ledger import Charge, open_account
from providers.choices import choose
from providers.doors import open_door
from providers.models import StoredReply
from tests.scripted.reasoners import deepseek, gemini

ASK = Request((Message("user", "Where is it?"),), "answer", tools=(Tool("find", "Finds it.", {"type": "object"}),))


def one_round(model, account):
    with open_door(model, "agent", Charge(account)) as door:
        calls = door.ask(ASK).tool_calls
        exchange = Message("assistant", "", calls), Message("tool", "attic", tool_call_id=calls[0].id)
        return calls, door.ask(replace(ASK, messages=(*ASK.messages, *exchange))).text


@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_a_round_is_replayed_whole_and_free(world, dialect):
    world.server.respond = lambda call: " ".join(call.results) or [("find", {"thing": "kettle"})]
    model, account = choose(world.team, world.connection, "agent", {"dialect": dialect}), open_account(world.team, "")
    one_round(model, account)
    assert one_round(model, account) == ((ToolCall("scripted_0", "find", '{"thing": "kettle"}'),), "attic")
    assert len(world.server.calls) == 2


def go_on_from_the_store(world, provider, change=lambda: None):
    """Take one step, and then replay it and take the next, as a resumed run does. Return the turn sent back."""
    world.server.fault = provider
    model, account = choose(world.team, world.connection, "agent", {}), open_account(world.team, "")
    with open_door(model, "agent", Charge(account)) as door:
        door.ask(ASK)
        change()
        reply = door.ask(ASK)
        assert reply.replayed
        result = Message("tool", "attic", tool_call_id=reply.tool_calls[0].id)
        assert door.ask(replace(ASK, messages=(*ASK.messages, reply.message, result))).text == "attic"
    return world.server.calls[-1].body["messages"][1]


def test_a_replayed_step_keeps_its_reasoning(world):
    assert go_on_from_the_store(world, deepseek)["reasoning_content"] == "Look first."
    assert not StoredReply.objects.filter(messages__icontains="Look first.").exists()


@pytest.mark.parametrize("provider", [deepseek, gemini])
def test_a_loop_goes_on_from_a_step_that_an_earlier_release_stored(world, provider):
    def as_released():
        StoredReply.objects.update(original="", tool_calls=[["old", "find", "{}", "c2lnbg=="]])

    assert go_on_from_the_store(world, provider, as_released)["tool_calls"][0]["id"] == "old"
