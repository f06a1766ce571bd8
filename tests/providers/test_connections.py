from mstar_runtime.chat import Usage
from providers import keys, probing
from providers.billing.prices import price_of
from providers.choices import Cast, choose
from providers.models import Connection
from tests.scripted import server as faults
from tests.scripted.models import rows
from tests.world import KEY


def test_a_rate_and_a_concurrency_are_kept(world):
    world.server.latency = 0.05
    narrow = choose(
        world.team,
        world.connection,
        "agent",
        {"concurrency": 2, "per_minute": 6_000, "temperature": 0.5, "extra_body": {"top_k": 3}},
    )
    world.evaluate(dataset=world.dataset(rows(1, 6)), cast=Cast(narrow))
    assert world.server.peak == 2
    assert world.server.calls[0].body["top_k"] == 3
    assert world.server.calls[0].body["temperature"] == 0.5


def test_a_connection_is_made_tested_and_asks_for_its_key_when_it_moves(world):
    client, form = world.client(), {"name": "Mine", "base_url": world.server.url}
    page = client.post("/connections/new/?preset=openai", form | {"key": KEY}).url
    mine = Connection.objects.get(name="Mine")
    assert '<option value="judge">' in client.get(f"{page}models/").text
    client.post(page, {"name": "judge", "temperature": "0"})
    model = mine.choices.get()
    assert model.options == {"temperature": 0}
    assert [finding.ok for finding in probing.test(model)] == [True, True]
    world.server.fault = faults.bad_key(KEY)
    assert "check the API key" in client.post(f"/connections/models/{model.pk}/test/").text
    moved = client.post(f"{page}edit/", form | {"base_url": world.server.url + "/elsewhere"}).text
    assert "enter the key again" in moved
    assert KEY not in moved + mine.encrypted_key
    assert keys.key_of(mine) == KEY


def test_a_model_is_tested_before_it_is_offered(world):
    client, address = world.client(), f"/connections/{world.connection.pk}/test/"
    assert client.post(address, {"name": "judge", "temperature": "0.5"}).text.count("✓") == 2
    assert world.server.calls[0].body["temperature"] == 0.5
    assert not world.connection.choices.filter(name="judge").exists()
    assert "required" in client.post(address, {}).text
    world.server.fault = faults.bad_key(KEY)
    assert "check the API key" in client.post(address, {"name": "judge"}).text


def test_a_price_is_set_changed_and_cleared(world):
    client, address = world.client(), f"/connections/models/{world.agent.pk}/price/"

    def price_after(form):
        client.post(address, form)
        return price_of(world.agent)(Usage(10**6, 10**6))

    assert price_after({"input": 1, "output": 2}) == 3
    assert price_after({"input": 4}) == 3
    assert price_after({"input": 4, "output": 2, "initial-input": 1, "initial-output": 2}) == 6
    assert price_after({"input": 9, "output": 2, "initial-input": 1, "initial-output": 2}) == 6  # from a stale page
    assert price_after({}) is None
