"""A pause has a kind, and only what answers that kind ends it."""

import pytest

from evolution.control import steering
from evolution.reporting.reports import run_report
from providers.billing.caps import Caps, set_monthly_caps
from tests.scripted.models import LEAN, rows
from tests.scripted.server import error
from workers import jobs
from workers.models import Lane

pytestmark = pytest.mark.database

ACTOR = steering.Actor()
WORDS_OF_A_CAP = "The team's monthly cap and the cap of $1.00 are reached."


def start(world, **options):
    return world.start(world.dataset(rows(1, 8)), seeds=[world.program(LEAN)], **options)


def paused(world, kind):
    run = start(world)
    jobs.pause(run.lane, WORDS_OF_A_CAP, kind)
    return run


def kind_of(world, run):
    return run_report(world.drain(run))["pause"]


def test_a_persons_pause(world):
    steering.pause(run := start(world), ACTOR)
    assert kind_of(world, run) == "person"


def test_a_caps_pause(world):
    steering.set_caps(run := start(world), Caps(calls=0), ACTOR)
    assert kind_of(world, run) == "cap"


def test_a_monthly_caps_pause(world):
    run = start(world)
    set_monthly_caps(world.team, Caps(calls=0), world.owner)
    assert kind_of(world, run) == "monthly_cap"


def test_an_outages_pause_whatever_the_provider_calls_it(world):
    world.server.fault = error(429, WORDS_OF_A_CAP, "insufficient_quota")
    assert kind_of(world, start(world)) == "outage"


@pytest.mark.parametrize("kind", Lane.Pause.values)
def test_raising_the_cap_resumes_only_a_run_that_the_cap_paused(world, kind):
    steering.set_caps(paused(world, kind), Caps(calls=1_000), ACTOR)
    assert Lane.objects.get().paused == (kind != "cap")


def test_raising_the_monthly_cap_resumes_only_what_it_paused(world):
    for kind in Lane.Pause.values:
        jobs.pause(Lane.objects.create(team=world.team, label=kind), WORDS_OF_A_CAP, kind)
    set_monthly_caps(world.team, Caps(calls=1_000), world.owner)
    assert Lane.objects.get(paused=False).label == "monthly_cap"


def test_the_first_kind_stands(world):
    jobs.pause(paused(world, "person").lane, "The cap is reached.", Lane.Pause.CAP)
    assert Lane.objects.get().pause_kind == "person"


def test_resuming_clears_the_kind(world):
    steering.resume(paused(world, "outage"), ACTOR)
    assert Lane.objects.get().pause_kind == ""
