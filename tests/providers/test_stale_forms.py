import pytest

from providers import connections, keys, webhooks
from providers.billing.caps import Caps, set_monthly_caps
from providers.models import Connection, Price
from teams.models import Team
from tests.providers.pages import form_with
from tests.world import KEY

pytestmark = pytest.mark.database


@pytest.fixture
def client(world):
    return world.client()


def monthly_caps():
    return Team.objects.values_list("monthly_cost", "monthly_calls").get()


def test_a_monthly_cap_that_was_left_alone_keeps_a_teammates_value(world, client):
    form = form_with("max_cost", client.get("/spend/"))
    set_monthly_caps(world.team, Caps(calls=50), world.owner)
    client.post("/spend/", form | {"max_cost": 7})
    assert monthly_caps() == (7, 50)


def test_a_cap_that_both_changed_is_saved_only_once_the_other_value_is_seen(world, client):
    form = form_with("max_cost", client.get("/spend/"))
    set_monthly_caps(world.team, Caps(3, 50), world.owner)
    page = client.post("/spend/", form | {"max_calls": 900})
    assert "is now 50" in page.text
    assert monthly_caps() == (3, 50)
    client.post("/spend/", form_with("max_cost", page))
    assert monthly_caps() == (3, 900)


def test_renaming_a_connection_keeps_a_newer_address(world, client):
    address = f"/connections/{world.connection.pk}/edit/"
    form = form_with("base_url", client.get(address))
    Connection.objects.update(base_url=f"{world.server.url}/new")
    client.post(address, form | {"name": "Renamed"})
    assert Connection.objects.values_list("name", "base_url").get() == ("Renamed", f"{world.server.url}/new")


def test_a_key_does_not_go_to_an_address_that_its_page_did_not_show(world, client):
    address = f"/connections/{world.connection.pk}/edit/"
    form = form_with("base_url", client.get(address))
    Connection.objects.update(base_url=f"{world.server.url}/new")
    page = client.post(address, form | {"key": "sk-other"})
    assert keys.key_of(Connection.objects.get()) == KEY
    assert form_with("base_url", page)["base_url"] == [f"{world.server.url}/new"]


def test_a_pace_that_was_left_alone_keeps_a_teammates_value(world, client):
    form = form_with("initial-concurrency", client.get(f"/connections/{world.connection.pk}/"))
    connections.set_pace(world.agent, None, 30, world.owner)
    client.post(f"/connections/models/{world.agent.pk}/pace/", form | {"concurrency": 2})
    assert (world.agent.pace.concurrency, world.agent.pace.per_minute) == (2, 30)


def test_a_price_replaces_only_one_that_its_page_showed(world, client):
    address = f"/connections/{world.connection.pk}/"
    form = form_with("max_tokens", client.get(address))
    world.price(5)
    page = client.post(address, form | {"name": "agent", "input": 1, "output": 1})
    assert Price.objects.get(model="agent").input == 5
    client.post(address, form_with("max_tokens", page))
    assert Price.objects.get(model="agent").input == 1


def test_a_webhook_is_removed_only_on_purpose_and_only_the_one_that_was_shown(world, client):
    stale = form_with("url", client.get("/spend/"))
    webhooks.set_address(world.team, world.server.url, world.owner)
    client.post("/spend/webhook/", stale | {"remove": ""})
    client.post("/spend/webhook/", form_with("url", client.get("/spend/")))
    assert Team.objects.get().encrypted_webhook
    client.post("/spend/webhook/", form_with("url", client.get("/spend/")) | {"remove": ""})
    assert not Team.objects.get().encrypted_webhook
