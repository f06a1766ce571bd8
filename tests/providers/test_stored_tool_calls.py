"""A reply that calls tools is stored and replayed like any other."""

from dataclasses import replace

import pytest

from mstar_runtime.chat import Message, Request, Tool, ToolCall
from providers.billing.ledger import Charge, open_account
from providers.choices import choose
from providers.doors import open_door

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
