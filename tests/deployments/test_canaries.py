import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from deployments import canaries, stores
from deployments.models import Canary, Deployment
from mstar_runtime.serving.store.events import sortable
from programs import publishing
from providers.billing.caps import Caps
from teams.errors import Refused
from tests.deployments.deployed import deployed
from tests.deployments.traffic import publish
from tests.scripted.models import LEAN

SCOPES = [f"customer-{number}" for number in range(80)]


@pytest.fixture
def deployment(world):
    made = deployed(publish(world))
    made.entry.production = made.live
    made.entry.save()
    publish(world, f"{LEAN}\nOTHER = 1\n")
    return made


@pytest.fixture
def canary(deployment):
    candidate, started = deployment.entry.version("2"), timezone.now() - timedelta(hours=1)
    return deployment.canaries.create(candidate=candidate, control=deployment.live, share=0.5, salt="", started=started)


def rate(canary, scopes, helpful, minutes_ago=0, version=None):
    now = datetime.now(UTC)
    with stores.journal(canary.deployment) as journal, journal.database.transaction() as run:
        for scope in scopes:
            body = {"version": str(version or canary.side(scope))}
            body["feedback"] = {"helpful": helpful(scope), "time": sortable(now)}
            asked, expires = sortable(now - timedelta(minutes=minutes_ago)), int(time.time()) + 600
            run("INSERT INTO recalls VALUES (?, ?, ?, ?, ?)", f"{scope}{now}", scope, asked, expires, json.dumps(body))
    canaries.compare(canary)
    return canaries.reading(Canary.objects.get(pk=canary.pk))


def test_a_canary_shows_its_cost_and_takes_traffic_only_once_it_is_built(deployment, world):
    client, page, form = world.client(), f"/deployments/{deployment.pk}/canary/", {"candidate": 2, "share": 30}
    assert "the build costs nothing" in client.post(page, form).text
    assert not Canary.objects.exists()
    client.post(page, form | {"start": 2})
    assert (deployment.canary.share, deployment.canary.started) == (0.3, None)
    assert "once it is built" in client.get(page).text
    world.drain()
    assert deployment.canary.started
    assert Deployment.objects.get().live.number == 1
    assert "too little feedback to tell" in client.get(page).text
    assert "on trial already" in client.post(page, form | {"start": 2, "share": 40}).text


def test_ending_a_canary_stops_its_build(deployment, world):
    started = canaries.start(deployment, deployment.entry.version("2"), 0.2, world.owner, Caps())
    with pytest.raises(Refused, match="already ended"):
        canaries.end(deployment, started.pk + 1, world.owner)
    world.client().post(f"/deployments/{deployment.pk}/canary/end/", {"canary": started.pk})
    world.drain()
    assert (Deployment.objects.get().building, deployment.canary, Canary.objects.get().started) == (None, None, None)


@pytest.mark.parametrize(("number", "share", "days"), [("1", 0.5, 30), ("2", 1, 30), ("2", 0, 30), ("2", 0.5, 0)])
def test_a_canary_that_could_tell_nothing_is_refused(deployment, number, share, days):
    Deployment.objects.update(keep_recalls_days=days)
    with pytest.raises(Refused):
        canaries.start(deployment, deployment.entry.version(number), share, None, Caps())


def test_a_better_candidate_is_called_better_and_its_result_outlasts_its_promotion(canary, world):
    assert rate(canary, SCOPES[:8], canary.takes).answer == "There is too little feedback to tell."
    assert rate(canary, SCOPES[8:], canary.takes).answer == "By users' ratings, support@2 is better than support@1."
    page = f"/deployments/{canary.deployment_id}/canary/"
    assert "verdict proven" in world.client().get(page).text
    assert "is better than" in world.client().get(f"/library/versions/{canary.candidate_id}/deploy/").text
    publishing.promote(canary.candidate, world.owner)
    world.drain()
    text = world.client().get(page).text
    assert "support@2 was promoted" in text
    assert "support@2 is better than support@1." in text


def test_only_recalls_of_this_canary_on_their_own_side_count(canary):
    rate(canary, SCOPES, canary.takes, minutes_ago=90)
    found = rate(canary, SCOPES, canary.takes, version=canary.control)
    assert (found.candidate_scopes, found.control_scopes) == (0, sum(not canary.takes(scope) for scope in SCOPES))


def test_late_feedback_on_an_older_recall_does_not_change_a_vote(canary):
    first = rate(canary, SCOPES, lambda scope: True)
    assert first.answer == "The feedback cannot tell support@2 from support@1 yet."
    assert rate(canary, SCOPES, canary.takes, minutes_ago=30).difference == first.difference


def test_feedback_that_is_only_ever_against_is_not_taken_for_a_tie(canary):
    assert "also report the recalls that helped" in rate(canary, SCOPES, lambda scope: False).evidence


def test_the_comparison_stands_still_once_its_recalls_expire(canary):
    canary.deployment.keep_recalls_days = 0.01
    assert rate(canary, SCOPES, canary.takes).difference is None
