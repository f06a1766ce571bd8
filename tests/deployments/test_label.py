"""Deploying a name, and what moving its label then does."""

import re

import pytest
from django.utils import timezone

from deployments import building, deploying, stores
from deployments.deploying import Plan
from deployments.models import Canary, Deployment, Token
from mstar_site.models import Submission
from programs import publishing
from providers.billing.caps import Caps, set_monthly_caps
from teams import tokens
from teams.accounts import hash_token
from teams.errors import Refused
from teams.models import AuditEntry, Role
from tests.scripted.models import LEAN, NOTES, rows

pytestmark = pytest.mark.database
OTHER = NOTES.replace("Note the fact.", "Note what is where.")
FAILING = LEAN.replace("append(raw_text)", "append(raw_text)\n        assert 'kettle' in raw_text")


@pytest.fixture(autouse=True)
def home(settings, tmp_path):
    settings.MSTAR_HOME = tmp_path


def publish(world, source, name="support"):
    """A version as if it had been scored with the scripted agent."""
    program = world.program(source, f"notes{len(source)}")
    version = publishing.publish(program, name, world.owner)
    version.snapshot = {"models": {"agent": "agent", "embedder": "embedder"}, "scores": []}
    version.save()
    return version


def now(world):
    world.drain()
    return Deployment.objects.get()


@pytest.fixture
def live(world):
    """support@1 is live, with the six episodes of two houses."""
    deploying.deploy(Plan(publish(world, NOTES), world.owner, fill=world.dataset(rows(2, 3))))
    return now(world)


def api(world, user=None):
    client = world.client()
    secret = tokens.issue(world.team, user or world.owner, "api", read_only=False)
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {secret}"
    return lambda path, body=None, method="post", **headers: getattr(client, method)(
        f"/api/v1{path}", body or {}, content_type="application/json", headers=headers
    )


def press_deploy(client, url, page, **fields):
    shown = re.search(r'name="shown" value="(\w*)"', page.text)[1]
    return client.post(url, {"deploy": "", "shown": shown, **fields}, follow=True)


def test_the_page_shows_the_cost_of_a_fill_before_it_spends_and_the_token_once(world, monkeypatch):
    world.price(100)
    world.dataset(rows(2, 3))
    client, url = world.client(), f"/library/versions/{publish(world, NOTES).pk}/deploy/"
    page = client.get(url)
    assert "There is no verdict behind support@1" in page.text
    page = press_deploy(client, url, page, fill="houses")  # its cost was not on that page
    assert "6 episodes of 2 scopes. That uses agent, with up to 6 chat calls, and costs about $" in page.text
    assert not Deployment.objects.exists()
    assert not world.server.calls

    page = press_deploy(client, url, page, fill="houses")
    assert Token.objects.get().token_hash == hash_token(re.search(r"mstar_memory_[\w-]+", page.text)[0])
    assert "Nothing is served until it is built" in page.text
    deployment = now(world)
    assert (str(deployment.live), deployment.account.calls, deployment.fill) == ("support@1", 6, None)
    assert deployment.dataset.name == "houses"
    with stores.opened(deployment) as memory:
        assert "kettle1x0" in memory.recall("Where is the kettle?", "house1").text
        assert [(e.id, e.time.day) for e in memory.episodes("house0")] == [("e0", 1), ("e1", 2), ("e2", 3)]
    monkeypatch.setattr("teams.pages.SECOND_CLICK_SECONDS", 0)
    assert "mstar_memory_" not in client.get(f"/deployments/{deployment.pk}/versions/").text


def test_a_second_fill_adds_only_what_the_store_neither_has_nor_has_forgotten(world, live):
    with stores.opened(live) as memory:
        memory.forget("house0")
        memory.forget("house1", "e1")
    deploying.deploy(Plan(live.live, world.owner, fill=world.dataset(rows(2, 4))))
    with stores.opened(now(world)) as memory:
        assert {scope: [e.id for e in memory.episodes(scope)] for scope in memory.scopes()} == {
            "house1": ["e0", "e2", "e3"]
        }


def test_the_label_deploys_from_the_api_and_the_pages_show_the_cost_first(world, live):
    second, client = publish(world, OTHER), world.client()
    confirming = f"/library/versions/{second.pk}/deploy/"
    assert client.post(f"/library/versions/{second.pk}/promote/").url == confirming
    assert (
        client.post(f"/programs/{second.program_id}/publish/", {"name": "support", "production": ""}).url == confirming
    )
    assert now(world).entry.production == live.live
    assert "with up to 6 chat calls, at an unknown price" in client.get(confirming).text

    api(world)(f"/programs/{second.program_id}/publication", {"name": "support", "production": True})
    building_now = Deployment.objects.get()
    assert (building_now.live, building_now.building) == (live.live, second)
    switched = now(world)
    assert (switched.live, switched.previous, switched.building) == (second, live.live, None)


def test_a_capped_build_leaves_the_old_version_serving_and_goes_on_from_where_it_stopped(world, live):
    second, client = publish(world, OTHER), world.client()
    deploying.deploy(Plan(second, world.owner, caps=Caps(calls=4)))
    stopped = now(world)
    page = client.get(f"/deployments/{live.pk}/versions/").text
    assert "The cap of 4 calls is reached" in page
    assert "support@1 is serving meanwhile" in page
    with stores.opened(stopped) as memory:
        assert not memory.recall("Where is the kettle?", "house1").degraded
    client.post(f"/deployments/{live.pk}/build/", {"max_calls": 6})
    assert now(world).live == second
    assert len(world.requests("extract")) == 12


def test_a_version_that_cannot_take_in_the_episodes_does_not_go_live(world, live):
    publishing.promote(publish(world, FAILING), world.owner)
    stopped = now(world)
    assert stopped.live == live.live
    assert "could not take in 4 of 6 episodes" in stopped.build_account.lane.reason
    world.client().post(f"/deployments/{live.pk}/build/", {"cancel": ""})
    assert (now(world).building, now(world).entry.production) == (None, live.live)


def test_a_version_whose_model_is_gone_says_so(world, live):
    second = publish(world, OTHER)
    publishing.promote(second, world.owner)
    world.agent.delete()
    assert "needs the model agent" in now(world).build_account.lane.reason


def test_only_the_last_move_of_the_label_is_built(world, live):
    second, third = publish(world, OTHER), publish(world, LEAN)
    for version in (second, third):
        publishing.promote(version, world.owner)
    assert (now(world).live, now(world).previous) == (third, live.live)
    assert len(world.requests("extract")) == 6


def test_a_rollback_is_at_once_even_at_the_cap_and_a_stale_page_does_not_undo_it(world, live):
    publishing.promote(publish(world, LEAN), world.owner)
    with stores.opened(now(world)) as memory:
        memory.write("The drum is in the van.", "house0")
    set_monthly_caps(world.team, Caps(calls=0), world.owner)
    for _ in range(2):
        world.client().post(f"/deployments/{live.pk}/rollback/", {"to": 1})
        rolled = Deployment.objects.get()
        assert rolled.live == rolled.entry.production == live.live
    assert "monthly cap" in now(world).build_account.lane.reason
    assert api(world)("/deployments/support/rollback").json()["version"] == "support@2"


def test_building_for_canaries_keeps_the_live_version_built(world, live):
    for source in (OTHER, LEAN):
        Canary.objects.update(ended=timezone.now())
        canary = Canary.objects.create(deployment=live, candidate=publish(world, source), control=live.live, share=0.5)
        building.start(Deployment.objects.get(), canary.candidate)
        assert now(world).live == live.live
        assert live.canary.started
    assert deploying.estimate(Plan(live.live, None)).backlog.episodes == 0
    publishing.promote(canary.candidate, world.owner)
    assert now(world).live == canary.candidate
    assert Canary.objects.get(pk=canary.pk).outcome == "promoted"


def test_a_rotated_token_overlaps_and_is_stored_nowhere(world, live):
    send = api(world)
    first, repeat = (send("/deployments/support/tokens", **{"Idempotency-Key": "a"}).json() for _ in range(2))
    assert repeat == {"token": None}
    assert first["token"].encode() not in bytes(Submission.objects.get().body)
    assert [each.expires_at is None for each in live.tokens.order_by("pk")] == [False, True]
    last = send("/deployments/support/tokens", {"overlap_hours": 0}).json()["token"]
    assert live.tokens.get().token_hash == hash_token(last)
    assert send("/deployments/support/tokens", {"overlap_hours": -1}).status_code == 400


def test_only_the_owner_adopts_a_store_and_ending_leaves_it(world, live, tmp_path):
    with stores.opened(live) as memory:
        kind = type(memory)
    with kind(store := tmp_path / "mine.db") as memory:
        memory.write("The drum is in the van.", "acme")
    other = publish(world, LEAN, "sales")
    (tmp_path / "notes.txt").write_text("Not a store. " * 100)
    for given, by, words in [
        (store, world.person("member"), "Only the server's owner"),
        (tmp_path / "missing.db", None, "no file"),
        (tmp_path / "notes.txt", None, "cannot be used as a memory"),
        (stores.location(live), None, "Another deployment"),
    ]:
        with pytest.raises(Refused, match=words):
            deploying.deploy(Plan(other, by, str(given)))
    with pytest.raises(Refused, match="another store"):
        deploying.deploy(Plan(live.live, None, str(store)))
    assert deploying.estimate(Plan(other, None, str(store))).backlog.episodes == 1
    adopted, _ = deploying.deploy(Plan(other, None, str(store)))
    world.drain()
    assert deploying.deploy(Plan(other, None, str(store)))[1] is None
    adopted.refresh_from_db()
    with stores.opened(adopted) as memory:
        assert "drum" in memory.recall("Where?", "acme").text
    deploying.end(adopted, world.owner)
    assert store.exists()
    assert not AuditEntry.objects.filter(action__contains="mine.db").exists()


def test_a_deployed_name_keeps_its_url_when_renamed_and_is_unpublished_only_once_ended(world, live):
    send, store = api(world), stores.location(live)
    send("/library/support", {"name": "help"}, "patch")
    assert send("/deployments/help", method="get").json().items() >= {"url": live.url, "version": "help@1"}.items()
    assert "End its deployment first" in send("/library/help", method="delete").json()["error"]["message"]
    assert api(world, world.person("member", Role.MEMBER))("/deployments/help", method="delete").status_code == 403
    assert send("/deployments/help", method="delete").status_code == 204
    assert not list(store.parent.iterdir())
    assert send("/library/help", method="delete").status_code == 204
