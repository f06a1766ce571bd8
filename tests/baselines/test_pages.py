"""Admins add, test and remove a memory service. Members choose it."""

import pytest

from evolution.control import comparisons, runs
from evolution.models import Run
from programs.models import MemoryService
from providers import keys
from teams import tokens
from teams.errors import Refused
from teams.models import AuditEntry
from tests.scripted.memory_service import TOKEN
from tests.site.web.forms import fields_of

NEW = "/connections/memories/new/"


def test_an_admin_adds_one_and_its_token_is_encrypted(world, service):
    page = world.client().post(NEW, {"name": "production", "address": service.url, "token": TOKEN}, follow=True).text
    assert "a token is saved" in page
    assert TOKEN not in page + MemoryService.objects.get().encrypted_token


@pytest.mark.parametrize("name", ["production", "mem0ai", "hybrid-search"])
def test_a_name_that_is_taken_is_refused(world, service, hers, name):
    world.client().post(NEW, {"name": name, "address": service.url})
    assert MemoryService.objects.count() == 1


def test_the_test_writes_recalls_and_deletes(world, service, hers):
    page = world.client().post(f"{hers.service.get_absolute_url()}test/").text
    assert page.count("✓") == 3
    assert service.scopes == {}


def test_the_test_names_a_failure(world, service, hers):
    service.fault = lambda request: (404, {}) if request.route == "scopes" else None
    assert "DELETE /v1/scopes with 404" in world.client().post(f"{hers.service.get_absolute_url()}test/").text


def test_a_scope_that_it_still_holds_is_on_record_after_its_removal(world, service, hers, houses):
    service.fault = lambda request: (404, {}) if request.route == "scopes" else None
    world.evaluate(hers, houses)
    page = world.client().post(f"{hers.service.get_absolute_url()}remove/", follow=True).text
    assert len(service.scopes) == 2
    assert all(name in page and name in AuditEntry.objects.latest("pk").action for name in service.scopes)


def test_one_that_is_removed_is_sent_nothing_more(world, service, hers, houses):
    world.client().post(f"{hers.service.get_absolute_url()}remove/")
    hers.service.refresh_from_db()
    assert "has removed" in world.evaluate(hers, houses).error
    assert hers.service.encrypted_token == ""
    assert service.received == []


def test_a_commands_token_is_not_given_to_two_hosts(world, monkeypatch):
    monkeypatch.setenv("MSTAR_MEMORY_TOKEN", TOKEN)
    with pytest.raises(Refused, match="more than one host"):
        runs.find_memories(world.team, ["https://ours.example", "https://rival.example"])
    assert not MemoryService.objects.exists()
    assert len(runs.find_memories(world.team, ["https://ours.example", "https://ours.example#read_chars=9"])) == 2


def test_a_member_chooses_it_as_a_runs_baseline(world, hers, houses):
    form = {"dataset": "houses@1", "preset": "quick", "agent": world.agent.pk, "baseline": hers.pk, "rotating": 1}
    world.client(world.person("member")).post("/runs/new/", form)
    assert Run.objects.get().against == hers


@pytest.mark.parametrize(("admin", "address", "status"), [(True, True, 201), (False, True, 400), (False, False, 201)])
def test_only_an_admin_names_an_address_in_the_api(world, service, hers, houses, admin, address, status):
    token = tokens.issue(world.team, world.owner if admin else world.person("member"), "test", read_only=False)
    body = {"dataset": "houses", "agent": "agent", "rotating": 1, "baseline": service.url if address else "production"}
    reply = world.client().post("/api/v1/runs", body, "application/json", headers={"Authorization": f"Bearer {token}"})
    assert reply.status_code == status
    assert bool(service.received) == (status == 201)


def test_a_refused_name_keeps_the_typed_token(world, service):
    client = world.client()
    refused = client.post(NEW, {"name": "Not a name", "address": service.url, "token": TOKEN})
    client.post(NEW, fields_of(refused, "token") | {"name": "production"})
    assert keys.decrypt(MemoryService.objects.get().encrypted_token, "token") == TOKEN


@pytest.mark.parametrize(("form", "kept"), [({"token": " "}, True), ({"erase": ""}, False)])
def test_only_its_own_button_erases_a_token(world, hers, form, kept):
    world.client().post(f"{hers.service.get_absolute_url()}token/", form)
    assert bool(MemoryService.objects.get().encrypted_token) == kept


def test_evolving_from_a_comparison_leaves_a_service_out_of_the_seeds(world, hers, houses):
    program, client = world.program(), world.client()
    comparison = comparisons.start(comparisons.ComparisonPlan([hers, program], [houses], world.cast), world.owner)
    world.drain()
    *_, link = client.get(comparison.get_absolute_url()).context["boards"][0]
    assert client.get(link).context["seeds"] == [program]


def test_a_service_of_unknown_cost_is_not_drawn_as_the_cheapest(world, hers, houses):
    plan = comparisons.ComparisonPlan([hers, world.program()], [houses], world.cast)
    comparison = comparisons.start(plan, world.owner)
    world.drain()
    chart = world.client().get(comparison.get_absolute_url()).text.partition("Score beside cost")[2]
    rows = chart.partition("<tbody>")[2].split("<tr>")[1:]
    drawn = {hers.name in row: ("cost unknown" in row, "<progress" in row) for row in rows}
    assert drawn == {True: (True, False), False: (False, True)}
