"""How fast a model is called can change under a run, and does not make it another model."""

import time

import pytest
from django.urls import reverse

from evolution.control import steering
from mstar_runtime.chat import Message, Request
from providers import connections
from providers.billing.ledger import Charge, open_account
from providers.choices import Cast, choose
from providers.doors import open_door
from providers.models import Pace
from teams.errors import Refused
from teams.models import Role

pytestmark = pytest.mark.database


def on_the_page(world, user=None, **pace):
    return world.client(user).post(reverse("pace-model", args=[world.agent.pk]), pace, follow=True)


def by_offering_again(world, **pace):
    return world.client().post(reverse("connection", args=[world.connection.pk]), {"name": "agent", **pace})


both_ways = pytest.mark.parametrize("set_pace", [on_the_page, by_offering_again])


@pytest.fixture
def scored_run(world):
    run = world.start()
    run.baseline = run.candidates.get()
    run.save()
    return run


@both_ways
def test_a_door_that_is_open_keeps_the_new_rate_from_its_next_call(world, set_pace):
    with open_door(world.agent, "agent", Charge(open_account(world.team, "under way"))) as door:
        set_pace(world, per_minute=1)
        before = time.time()
        door.ask(Request((Message("user", "Where?"),), "answer"))
    assert Pace.objects.get().next_at >= before + 60


@both_ways
def test_no_second_model_is_offered(world, set_pace):
    set_pace(world, per_minute=600)
    set_pace(world, per_minute=30)
    assert connections.offered(world.team).get(name="agent") == world.agent
    assert world.agent.pace.per_minute == 30


def test_a_slower_model_is_not_another_agent(world, scored_run):
    bench, slower = scored_run.bench, choose(world.team, world.connection, "agent", {"per_minute": 30})
    steering.recast(scored_run, Cast(slower, embedder=world.embedder), steering.Actor())
    assert scored_run.bench == bench


def test_a_warmer_model_is_another_agent(world, scored_run):
    warmer = choose(world.team, world.connection, "agent", {"temperature": 1})
    with pytest.raises(Refused, match="another agent"):
        steering.recast(scored_run, Cast(warmer, embedder=world.embedder), steering.Actor())


def test_an_empty_field_on_the_page_lifts_the_limit(world):
    on_the_page(world, per_minute=30, concurrency=2)
    on_the_page(world, per_minute="", concurrency=2)
    assert world.agent.pace.per_minute is None


def test_offering_again_with_no_pace_keeps_it(world):
    on_the_page(world, per_minute=30)
    by_offering_again(world, input=1, output=2)
    assert world.agent.pace.per_minute == 30


def test_a_rate_of_nothing_is_refused_by_name(world):
    assert "Calls a minute: Ensure this value is greater than or equal to 1" in on_the_page(world, per_minute=0).text
    assert world.agent.pace is None


def test_only_an_admin_sets_the_pace(world):
    on_the_page(world, world.person("member", Role.MEMBER), per_minute=30)
    assert world.agent.pace is None
