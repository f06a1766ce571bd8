"""What is counted and reserved is what the provider bills."""

import pytest

from mstar_runtime.chat import Message, Request, Usage
from providers.billing.ledger import CapReached, Charge, open_account
from providers.billing.prices import price_of
from providers.choices import choose
from providers.doors import open_door
from providers.models import Connection
from tests.scripted.server import Fault, reasons

GEMINI, GATEWAY = "https://generativelanguage.googleapis.com/v1beta/openai", "https://gateway.example/v1"


def spend(world, model, *texts, cap=None, limit=None):
    account = open_account(world.team, "test", max_cost=cap)
    with open_door(choose(world.team, world.connection, model), "agent", Charge(account)) as door:
        for text in texts:
            door.ask(Request((Message("user", text),), "answer", max_tokens=limit))
    account.refresh_from_db()
    return account.spent


@pytest.mark.parametrize(("model", "cost"), [("gpt-6.1-terra", 0.00255), ("agent", 0.00251)])
def test_cache_writes_cost_a_quarter_more(world, model, cost):
    world.price(1)
    world.server.fault = Fault(usage={"input": 2_000, "written": 2_000, "output": 10})
    assert spend(world, model, "Hello") == pytest.approx(cost)


def test_cache_writes_are_reserved(world):
    with pytest.raises(CapReached):
        spend(world, "gpt-6.1-terra", "x" * 10_000, cap=0.012, limit=10)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.1),
        *(({"cost": odd}, 0.001) for odd in (0, -1, "free", float("nan"))),
    ],
)
def test_a_reported_cost_is_used(world, usage, cost):
    world.price(1)
    world.server.fault = Fault(usage={"input": 900, "output": 100, **usage})
    assert spend(world, "agent", "Hello") == pytest.approx(cost)


def test_a_gateway_that_bills_more_than_our_price_is_reserved_at_its_own(world):
    world.price(1)
    world.server.fault = Fault(usage={"input": 100, "output": 100, "cost": 0.2})
    with pytest.raises(CapReached):
        spend(world, "agent", *"abcdef", cap=0.5, limit=100)
    assert len(world.server.calls) * 0.2 <= 0.5


def test_more_room_is_given_only_within_the_cap(world):
    world.price(100)
    world.server.fault = reasons(5_000)
    with pytest.raises(CapReached):
        spend(world, "agent", "Hello", cap=1)
    assert [call.limit for call in world.server.calls] == [4_096]


@pytest.mark.parametrize(
    ("address", "model", "price"),
    [
        (GEMINI, "models/gemini-2.5-flash", 0.3),
        (GEMINI, "models/gemini-embedding-001", 0.15),
        (GATEWAY, "text-embedding-3-small", 0.02),
        (GATEWAY, "openai/gpt-4o-mini", 0.15),
        ("https://openrouter.ai/api/v1", "openai/text-embedding-3-small", 0.02),
        ("http://localhost:4000/v1", "gpt-4o-mini", 0.15),
        ("http://localhost:11434/v1", "deepseek-r1", None),
        (GATEWAY, "deepseek-r1:8b", None),
        (GATEWAY, "nomic-embed-text", None),
    ],
)
def test_the_list_price_of_input(world, address, model, price):
    connection = Connection.objects.create(team=world.team, base_url=address, from_environment=True)
    found = price_of(choose(world.team, connection, model))(Usage(1_000))
    assert found == (price and pytest.approx(price / 1_000))
