import pytest
from django.test import Client

from benchmarks.models import Dataset, Drafting
from intake import drafting
from teams import tokens
from tests.intake.drafting.test_drafting_kinds import LOGS
from tests.intake.drafting.test_reviewing_drafts import REPORTED


@pytest.fixture
def api(world):
    client = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")
    return lambda method, path, **body: getattr(client, method)(
        f"/api/v1{path}", *([body, "application/json"] if method != "get" else [])
    )


def started(world, api, **more):
    row = api("post", f"/datasets/{world.dataset(LOGS).pk}/draftings", model="agent", cases=4, **more).json()
    world.drain()
    return f"/draftings/{row['drafting']}"


def test_drafts_are_edited_rejected_and_accepted_one_by_one(world, api):
    path = started(world, api)
    api("patch", f"{path}/drafts/2", answer="Hull")
    api("post", f"{path}/decision", decision="reject", drafts=[1])
    assert api("post", f"{path}/decision", decision="accept", drafts=[2]).json()["dataset"] == "houses@2"
    assert Dataset.objects.get(version=2).cases.get().answer == "Hull"
    assert [each["number"] for each in api("get", f"{path}/drafts").json()["items"]] == [3, 4]


@pytest.mark.parametrize(("drafts", "status"), [([1], 409), ([99], 400), ([], 422)])
def test_only_a_draft_that_waits_can_be_decided(world, api, drafts, status):
    path = started(world, api)
    api("post", f"{path}/decision", decision="reject", drafts=[1])
    assert api("post", f"{path}/decision", decision="accept", drafts=drafts).status_code == status


def test_it_pauses_at_its_cap_and_goes_on(world, api):
    path = started(world, api, max_calls=3)
    assert api("get", path).json()["status"] == "paused"
    api("post", f"{path}/resumption", max_calls=100)
    world.drain()
    assert api("get", path).json()["drafted"] == 4


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"model": ""}, "needs a chat model"), ({"kinds": ["odd"]}, "no kind"), ({"cases": 0}, "1 to 900")],
)
def test_a_bad_start_is_refused(world, api, given, cause):
    reply = api("post", f"/datasets/{world.dataset(LOGS).pk}/draftings", **{"model": "agent", **given})
    assert cause in reply.json()["error"]["message"]


def test_a_reported_question_is_listed_with_its_wrong_answer(world, api):
    drafting.ask_for_answers(world.dataset(LOGS), [REPORTED])
    [draft] = api("get", f"/draftings/{Drafting.objects.get().pk}/drafts").json()["items"]
    assert draft["wrong_answer"] == REPORTED.extra["reported"]
