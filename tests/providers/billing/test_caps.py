import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db.models import Sum

from evolution.control import steering
from evolution.control.steering import Actor
from mstar_runtime.chat import Message, Request, Usage
from mstar_runtime.errors import Unavailable
from providers.billing import spending
from providers.billing.caps import Caps, set_monthly_caps
from providers.billing.ledger import Charge, open_account, this_month
from providers.doors import open_door
from providers.models import Call
from teams.errors import Refused
from tests.providers.spending import SMALL

pytestmark = pytest.mark.database


@pytest.mark.parametrize("seed", range(4))
def test_spend_never_passes_the_cap_with_calls_at_once_and_kills(world, seed):
    world.price(100)
    draw, cap = random.Random(seed), 0.6 + seed / 5
    account = open_account(world.team, "test", max_cost=cap)
    world.server.latency, world.script.toolkit = 0.01, lambda prompt: "word " * (len(prompt) % 150 + 1)
    killed, peaks = set(draw.sample(range(40), 4)), []

    def call(number):
        request = Request((Message("user", f"{number} " * (10 + number)),), "answer", max_tokens=200)
        with suppress(Unavailable):
            if number in killed:  # reserved, and then never heard of again
                door.store.reserve("killed", request, Usage(500, 200))
            else:
                door.ask(request)

    with open_door(world.agent, "agent", Charge(account)) as door, ThreadPoolExecutor(12) as pool:
        for _ in pool.map(call, range(90)):
            account.refresh_from_db()
            peaks.append(account.cost)
    assert cap - 0.1 < max(peaks) <= cap
    assert Call.objects.filter(status="answered").count() == len(world.server.answered)
    assert (
        account.cost
        == pytest.approx(Call.objects.aggregate(sum=Sum("cost"))["sum"])
        == pytest.approx(this_month(world.team.pk).cost)
    )
    lost = Call.objects.filter(key="killed").count()
    assert lost > 0
    assert spending.unanswered(Call.objects.all()) == {"calls": lost, "reserved": pytest.approx(0.07 * lost)}


@pytest.mark.searches
def test_a_cap_pauses_with_enough_left_for_the_final_test(world):
    run = world.evolve(world.dataset(SMALL), generations=20, caps=Caps(calls=150))
    assert run.status == "paused"
    assert "held back for the final test" in run.lane.reason
    steering.finish_now(run, Actor())
    assert world.drain(run).status == "finished"
    assert len(world.server.calls) <= 150


def test_raising_a_cap_resumes_and_nothing_is_paid_twice(world):
    run = world.evolve(world.dataset(SMALL), caps=Caps(calls=10))
    assert run.status == "paused"
    assert len(world.server.calls) == 10
    steering.set_caps(run, Caps(), Actor())
    assert world.drain(run).status == "finished"
    assert (
        len({json.dumps(call.body) for call in world.server.calls})
        == len(world.server.calls)
        == world.drain(run).account.calls
    )


def test_the_monthly_cap_binds_evaluations_too(world):
    set_monthly_caps(world.team, Caps(calls=5), world.owner)
    evaluation = world.evaluate(dataset=world.dataset(SMALL))
    assert len(world.server.calls) == 5
    assert "monthly cap of 5 calls" in evaluation.account.lane.reason
    set_monthly_caps(world.team, Caps(), world.owner)
    world.drain()
    evaluation.refresh_from_db()
    assert evaluation.scored


def test_a_money_cap_on_an_unknown_price_asks_for_a_price_or_a_cap_on_calls(world):
    with pytest.raises(Refused, match=r"no known price.* or cap the calls too\.$"):
        world.start(caps=Caps(cost=5))
    assert world.start(caps=Caps(cost=5, calls=9)).status == "running"
