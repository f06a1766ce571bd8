"""A search uses the flex tier, every call is priced by the tier that answered, and caps hold at any tier."""

import time
from dataclasses import replace

import pytest

from mstar_runtime.chat import Message, Request, Usage
from mstar_runtime.endpoint import backend, flex
from mstar_site import wording
from providers.billing.caps import Caps
from providers.billing.ledger import CapReached, Charge, open_account, this_month
from providers.billing.prices import possible_tiers, price_of
from providers.choices import Cast, choose
from providers.doors import open_door
from providers.models import Call, Month, Pace, Price
from tests.scripted.billing import FLEX_IS_FULL, Billing
from tests.scripted.server import RESET, SERVER_ERROR, Fault, error, first, refuses

pytestmark = pytest.mark.database

MODEL = "gpt-6.1-terra"
HELLO = Request((Message("user", "Hello"),), "answer")


@pytest.fixture
def model(world):
    backend._shared.cache_clear()
    world.server.fault = Billing()
    world.server.models.append(MODEL)
    found = choose(world.team, world.connection, MODEL)
    world.cast = Cast(found, found, None, world.embedder)
    world.price(0)
    return found


def tiers(world):
    return [call.body.get("service_tier") for call in world.server.calls if call.model == MODEL]


def on_flex(fault):
    billing = Billing()
    return lambda call: ("service_tier" in call.body and fault(call)) or billing(call)


def ask(world, model, *texts, cap=None):
    account = open_account(world.team, "test", max_cost=cap)
    with open_door(model, "agent", Charge(account)) as door:
        for text in texts:
            door.ask(Request((Message("user", text),), "answer", max_tokens=1_000))


def test_a_search_pays_half_and_its_programs_keep_their_cost_to_serve(world, model):
    run = world.evolve(generations=1)
    assert set(tiers(world)) == {"flex"}
    lines = Call.objects.filter(status="answered", stage="extract", program_id=run.baseline.program_id)
    standard = [price_of(model)(Usage(line.input_tokens, line.output_tokens)) for line in lines]
    assert [line.cost for line in lines] == pytest.approx([cost / 2 for cost in standard])
    assert run.baseline.evaluation.write_cost["cost"] == pytest.approx(sum(standard) / len(standard))
    assert run.baseline.evaluation.times == {}


def test_other_work_uses_no_flex_and_shares_its_replies_with_a_search(world, model):
    dataset = world.plan().dataset
    assert world.evaluate(dataset=dataset).times
    assert set(tiers(world)) == {None}
    extracted = len(world.requests("extract"))
    world.evolve(dataset, generations=1)
    assert len(world.requests("extract")) == extracted


@pytest.mark.parametrize("reason", ["setting", "extra body", "model"])
def test_flex_is_not_asked_for(world, model, settings, reason):
    settings.MSTAR_FLEX = reason != "setting"
    options = {"extra_body": {"service_tier": "default"}} if reason == "extra body" else {}
    chosen = choose(world.team, world.connection, "gpt-4.1" if reason == "model" else MODEL, options)
    world.evolve(cast=Cast(chosen, chosen, None, world.embedder), generations=1)
    assert not any(call.body.get("service_tier") == "flex" for call in world.server.calls)


@pytest.mark.parametrize(
    "fault", [FLEX_IS_FULL, SERVER_ERROR, RESET, error(400, "Bad request."), error(403, "No."), error(408, "Too slow.")]
)
def test_a_run_ends_whole_though_flex_always_fails(world, model, fault):
    world.server.fault = on_flex(fault)
    run = world.evolve(generations=1)
    assert run.ended
    assert not run.baseline.evaluation.results.filter(score=None).exists()
    assert 0 < tiers(world).count("flex") < tiers(world).count(None)


def test_a_refusal_of_the_tier_is_remembered_and_a_lack_of_capacity_is_not(world, model):
    world.server.fault = on_flex(first(1, FLEX_IS_FULL))
    run = world.evolve(generations=1)
    assert tiers(world).count(None) == 1
    world.server.fault = refuses("service_tier")
    world.evolve(run.bench.dataset, generations=2)
    world.connection.refresh_from_db()
    assert world.connection.quirks[MODEL] == ["refuses the flex tier"]


def test_flex_rests_after_it_keeps_a_call_waiting(monkeypatch):
    tier, now = flex.Flex(), time.monotonic()
    tier.answered(seconds=100, output_tokens=5_000)
    assert tier.takes(HELLO)
    tier.answered(seconds=100, output_tokens=50)
    assert not tier.takes(HELLO)
    monkeypatch.setattr(flex.time, "monotonic", lambda: now + 1_000)
    assert tier.takes(HELLO)


@pytest.mark.parametrize("own_price", [False, True])
@pytest.mark.parametrize(("tier", "rate"), [("default", 1), ("flex", 0.5), ("priority", 2), ("unheard-of", 1)])
def test_a_call_is_priced_by_the_tier_in_its_reply(world, model, tier, rate, own_price):
    if own_price:
        Price.objects.create(team=world.team, connection=world.connection, model=MODEL, input=7, output=9)
    world.server.fault = Fault(usage={"input": 900, "output": 100}, tier=tier)
    ask(world, model, "Hello")
    assert this_month(world.team.pk).spent == pytest.approx(rate * price_of(model)(Usage(900, 100)))


def test_priority_costs_more_though_the_library_has_no_price_for_it(world, model):
    world.server.models.append("gemini-2.5-flash")
    gemini = choose(world.team, world.connection, "gemini-2.5-flash")
    assert possible_tiers(gemini) == {""}
    world.server.fault = Fault(usage={"input": 900, "output": 100}, tier="priority")
    ask(world, gemini, "Hello")
    assert this_month(world.team.pk).spent == pytest.approx(2 * price_of(gemini)(Usage(900, 100)))


def test_a_cap_holds_where_the_project_defaults_to_priority(world, model):
    world.server.fault = Fault(usage={"input": 10, "output": 1_000}, tier="priority")
    with pytest.raises(CapReached):
        ask(world, model, "Hello", cap=1.5 * price_of(model)(Usage(10, 1_000)))
    assert not tiers(world)


def test_the_estimate_shows_the_saving(world, model, settings):
    plan = world.plan()
    with_flex = plan.estimate()
    settings.MSTAR_FLEX = False
    without = plan.estimate()
    assert with_flex.high.cost == pytest.approx(without.high.cost / 2)
    assert with_flex.to_json()["saving"] == with_flex.to_json()["cost"]
    assert "flex" in wording.estimate_text(with_flex)
    assert "flex" not in wording.estimate_text(without)


def test_the_estimate_keeps_to_the_models_pace(world, model):
    Pace.objects.create(connection=world.connection, model=MODEL, per_minute=2)
    found = world.plan(cast=replace(world.cast, embedder=None)).estimate()
    assert found.low.seconds > 14 * found.low.calls
    assert found.high.seconds > 30 * found.high.calls


@pytest.mark.parametrize(("spent", "warned"), [(4, False), (5, True)])
def test_a_spent_monthly_cap_is_named_before_the_start(world, model, spent, warned):
    type(world.team).objects.update(monthly_cost=5)
    Month.objects.filter(pk=this_month(world.team.pk).pk).update(cost=spent)
    assert any("monthly cap of $5.00" in each for each in world.plan(caps=Caps()).warnings()) == warned
