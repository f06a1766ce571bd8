import re

import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client

from benchmarks.models import Episode
from deployments import flow, stores
from deployments.forgetting import forget
from deployments.models import Deployment
from providers import keys
from teams import tokens
from teams.errors import Conflict, Refused
from teams.models import AuditEntry
from tests.deployments.traffic import QUESTION, in_files, serving
from tests.world import World


def test_the_page_reaches_every_deployment_of_the_team_while_traffic_goes_on(world):
    ours = [serving(world, name)[0] for name in ("support", "sales")]
    theirs, _ = serving(World(world.server, "other"))
    client = world.client()
    page = client.post("/datasets/forget/", {"scope": "dana"}).text
    assert "1 episode and 1 recall from the deployment sales" in page
    with stores.opened(ours[0]) as memory:
        assert "Quince" in memory.recall(QUESTION, "dana").text
        shown = re.search(r'name="shown" value="(\w+)"', page)[1]
        done = client.post("/datasets/forget/", {"scope": "dana", "forget": "", "shown": shown}, follow=True)
        assert "Removed 1 episode and 2 recalls from the deployment support" in done.text
        assert not any(in_files(each, text) for each in ours for text in ("Quince", "Medlar", QUESTION))
        assert memory.recall("Anything?", "dana").text == ""
        assert "tea" in memory.recall("Anything?", "eli").text
    assert in_files(theirs, "Quince")
    assert not AuditEntry.objects.filter(action__contains="dana").exists()


@pytest.mark.parametrize("episode", [{}, {"episode": "moved"}])
def test_the_route_counts_once_what_a_store_and_a_dataset_both_hold(world, episode):
    deployment, _ = serving(world)
    flow.link(deployment, world.owner, "logs", 24)
    client = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 'api', read_only=False)}")

    def post(**body):
        return client.post("/api/v1/forget", {"scope": "dana"} | episode | body, "application/json").json()

    assert post()["forgotten"] == {"episodes": 1, "cases": 0, "drafts": 1}
    assert in_files(deployment, "Quince")
    assert post(yes=True)["deployments"] == [{"name": "support", "episodes": 1, "recalls": 1}]
    world.drain()
    assert not in_files(deployment, "Quince")
    assert not Episode.objects.filter(text__contains="Quince").exists()
    assert post()["deployments"] == []


def test_a_customer_who_only_asked_is_forgotten_too(world):
    deployment, _ = serving(world)
    with stores.opened(deployment) as memory:
        memory.recall("Is my parcel at Sloe Street?", "zoe\u0308")
    forget(world.team, None, "zo\u00eb", confirmed=True)
    assert not in_files(deployment, "Sloe")


def test_refusals_and_one_dataset_leave_the_store_alone(world):
    deployment, _ = serving(world)
    flow.link(deployment, world.owner, "logs", 24)
    with pytest.raises(PermissionDenied):
        forget(world.team, world.person("mia"), "dana", confirmed=True)
    for wrong in (("dan", None), ("dana", ""), ("dana", "drink")):
        with pytest.raises(Refused):
            forget(world.team, None, *wrong, confirmed=True)
    forget(world.team, None, "dana", dataset="logs", confirmed=True)
    assert in_files(deployment, "Quince")


def test_a_store_that_fails_is_named_and_spares_no_other(world, tmp_path):
    broken, sound = (serving(world, name)[0] for name in ("support", "sales"))
    row = Deployment.objects.filter(pk=broken.pk)
    row.update(encrypted_store=keys.encrypt(str(tmp_path / "gone" / "store.db")))
    with pytest.raises(Conflict, match="not yet forgotten in the deployment support"):
        forget(world.team, None, "dana", confirmed=True)
    assert not in_files(sound, "Quince")
    row.update(encrypted_store="")
    forget(world.team, None, "dana", confirmed=True)
    assert not in_files(broken, "Quince")
