from datetime import timedelta

import pytest
from django.utils import timezone

from deployments import health, tallies, traffic, watching
from deployments.models import Deployment, Process, Tally
from providers import webhooks
from providers.models import Notice
from tests.deployments.deployed import deployed, publish


@pytest.fixture
def deployment(world):
    made = deployed(publish(world.team, world.owner))
    Process.objects.create(deployment=made, host="here", pid=7, live=made.live, seen_at=timezone.now())
    webhooks.set_address(world.team, world.server.url, world.owner)
    return made


def count(deployment, minutes_ago=0, version=None, **counts):
    minute = timezone.now().replace(second=0, microsecond=0) - timedelta(minutes=minutes_ago)
    counts = {"requests": counts.get("recalls", 0), "within_25": counts.get("recalls", 0)} | counts
    Tally.objects.update_or_create(counts, deployment=deployment, version=version or deployment.live, minute=minute)


def told(deployment):
    for _ in range(2):
        watching.tell(deployment, health.of(deployment))
    return [notice.body["event"].removeprefix("deployment.") for notice in Notice.objects.order_by("pk")]


def wait():
    Deployment.objects.update(alarm_at=timezone.now() - 2 * health.RECENT)


def test_a_jump_in_degraded_recalls_is_told_once_however_it_flaps_and_so_is_its_end(deployment):
    count(deployment, recalls=8, degraded=4)
    assert told(deployment) == []
    for degraded in (30, 0, 90, 0):
        count(deployment, recalls=100, degraded=degraded)
        assert told(deployment) == ["degraded"]
    assert "support is degraded. 30 of 100 recalls by support@1" in Notice.objects.get().body["text"]
    wait()
    count(deployment, recalls=0, degraded=0)
    assert told(deployment) == ["degraded"]
    count(deployment, recalls=50)
    assert told(deployment) == ["degraded", "recovered"]


def test_a_jump_is_told_even_where_some_recalls_always_degrade(deployment):
    count(deployment, 30, recalls=1_000, degraded=150)
    count(deployment, recalls=100, degraded=15)
    assert told(deployment) == ["degraded"]
    count(deployment, recalls=100, degraded=80)
    assert told(deployment) == ["degraded"] * 2


def test_a_small_canary_that_fails_is_an_outage(deployment, world):
    candidate = publish(world.team, world.owner, "full-context")
    count(deployment, recalls=1_000)
    count(deployment, version=candidate, requests=10, errors=10)
    assert told(deployment) == []
    deployment.canaries.create(candidate=candidate, control=deployment.live, share=0.01, started=timezone.now())
    assert told(deployment) == ["outage"]


@pytest.mark.parametrize(
    ("state", "label", "events"),
    [
        ({"live": None}, "starting", []),
        ({"live": None, "problem": "It cannot be opened."}, "down", ["outage"]),
        ({"problem": "It cannot be opened."}, "behind", ["process"]),
        ({"seen_at": traffic.LONG_AGO}, "down", ["outage"]),
    ],
)
def test_the_page_and_the_webhook_agree_on_the_processes(deployment, world, state, label, events):
    Process.objects.update(**state)
    assert told(deployment) == events
    for path in ("/deployments/", deployment.get_absolute_url()):
        assert f">{label}</span>" in world.client().get(path).text


def test_trouble_that_one_look_alone_sees_is_not_told(deployment, monkeypatch):
    monkeypatch.setattr(watching, "SECONDS", 0)
    watcher = watching.Watcher()
    Process.objects.update(seen_at=traffic.LONG_AGO)
    watcher.look(deployment)
    assert not Notice.objects.exists()
    watcher.look(deployment)
    assert Notice.objects.count() == 1


@pytest.mark.database
@pytest.mark.parametrize(("span", "requests"), [("hour", 30), ("day", 430), ("month", "5,430"), ("nonsense", 30)])
def test_the_page_adds_up_its_period_by_version(deployment, world, span, requests):
    earlier = publish(world.team, world.owner, "full-context")
    count(deployment, recalls=30, degraded=3, helpful=3, unhelpful=1, milliseconds=600, calls=2, cost=0.5)
    count(deployment, 180, earlier, recalls=400)
    count(deployment, 60 * 72, earlier, recalls=5_000)
    count(deployment, 60 * 24 * 40, earlier, recalls=70_000)
    page = world.client().get(deployment.get_absolute_url(), {"span": span}).text
    assert f"<h2>Requests</h2><b>{requests}</b>" in page
    for mark in ("30 requests", "20 ms, and 95% within 25 ms", "3 of 4 rated recalls helpful", "$0.50 for 2 calls"):
        assert f": {mark}</title>" in page
    assert ("<title>support@2, " in page) == (span in ("day", "month"))


@pytest.mark.database
def test_folding_old_minutes_keeps_the_totals(deployment):
    for days in (0, 30, 40, 41):
        count(deployment, days * 1_440, recalls=days + 1, cost=0.25)
    before = traffic.by_version(deployment)
    for _ in range(2):
        traffic.fold_old(deployment)
    assert (Tally.objects.count(), traffic.by_version(deployment)) == (3, before)


@pytest.mark.database
def test_the_calls_of_a_build_count_towards_its_version(deployment):
    for cost in (0.25, 0.5, None):
        tallies.save_call(deployment.live, cost)
    assert traffic.by_version(deployment) == {deployment.live_id: traffic.Counts(calls=3, unpriced_calls=1, cost=0.75)}
