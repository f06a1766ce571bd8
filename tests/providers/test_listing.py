"""Models are looked up in their endpoint's list before work is estimated or started."""

from dataclasses import replace

import pytest
from django.core.cache import cache
from django.db import transaction
from django.test import Client

from evolution.control import forks
from providers import listing
from providers.choices import choose
from teams import tokens
from tests.scripted.server import RESET, SERVER_ERROR, Fault, error

ENDING = "agent will be shut down on 14 January 2999. After that, work that uses it cannot go on or be repeated."


@pytest.fixture(autouse=True)
def checking(monkeypatch):
    monkeypatch.delenv("MSTAR_CHECK_MODELS")
    cache.clear()


def lists(server, **dates):
    rows = [{"id": name, "shutdown_date": day} for name, day in dates.items()]
    server.fault = lambda call: Fault(body={"data": rows}) if call.route == "models" else None


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ({"agent": None}, []),
        ({"agent": "soon"}, []),
        ({"agent": "2999-01-14"}, [ENDING]),
        ({"agent": "2020-12-11"}, ["agent has passed its shutdown date, 11 December 2020. Choose a current model."]),
        (
            {"agent-2": None},
            ["scripted does not list agent, so it may be misspelt or shut down. The nearest names are agent-2."],
        ),
        ({"models/agent": None}, []),
        ({"agent:latest": None}, []),
        ({"openai/*": None}, []),
        ({}, []),
    ],
)
def test_what_a_list_says_of_a_model(world, dates, expected):
    lists(world.server, **dates)
    assert listing.warnings([world.agent]) == expected


@pytest.mark.parametrize(("other", "count"), [("agent", 0), ("text-embedding-3-small", 1)])
def test_an_embedder_is_missed_only_in_a_list_that_has_embedders(world, other, count):
    lists(world.server, **{other: None})
    assert len(listing.warnings([world.embedder])) == count


def test_an_azure_deployment_is_not_looked_up(world):
    world.connection.azure_api_version = "2025-04-01-preview"
    assert listing.warnings([choose(world.team, world.connection, "deployment")]) == []


@pytest.mark.parametrize(
    "fault", [RESET, SERVER_ERROR, error(404, "Not found"), Fault(body=b"<html>"), Fault(body={"data": 3})]
)
def test_an_endpoint_with_no_list_is_asked_once_and_blocks_nothing(world, fault):
    world.server.fault = fault
    plan = world.plan()
    assert plan.warnings() + plan.warnings() == []
    assert world.start(plan.dataset).pk
    assert len(world.server.calls) == 1


def test_no_endpoint_is_asked_inside_a_transaction(world):
    with transaction.atomic():
        world.start()
    assert world.server.calls == []


def test_a_run_and_its_fork_keep_the_warning(world):
    lists(world.server, agent="2999-01-14", reflector=None)
    run = world.evolve(generations=1)
    cache.clear()
    fork = forks.fork(run, [run.leader], world.plan(run.bench.dataset))
    assert [each.events.filter(text=ENDING).count() for each in (run, fork)] == [1, 1]


def test_an_external_reflector_has_no_model_to_warn_of(world):
    lists(world.server, agent=None)
    plan = world.plan()
    assert len(plan.warnings()) == 1
    assert replace(plan, external=True).warnings() == []


@pytest.mark.servers
@pytest.mark.parametrize("command", ["evaluate", "compare", "rehearse"])
def test_a_command_warns(site, command):
    lists(site.server, agent="2999-01-14")
    site.run(command, site.notes, "--dataset", site.data, "--estimate")
    assert ENDING in site.log


@pytest.mark.parametrize("route", ["comparisons", "comparison-estimates"])
def test_the_api_warns_of_a_comparison(world, route):
    lists(world.server, agent="2999-01-14")
    api = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")
    given = {"programs": [world.program().name], "datasets": [world.dataset().name], "agent": "agent"}
    assert api.post(f"/api/v1/{route}", given, "application/json").json()["warnings"] == [ENDING]


def test_a_refused_key_is_named_before_the_work(world):
    world.server.fault = error(401, "Incorrect API key provided")
    assert "refused its API key" in listing.warnings([world.agent])[0]
