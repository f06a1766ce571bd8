"""Each route does what its arguments ask. Those of drafts, tools, approvals and the library have their own files."""

import pytest
from django.test import Client

from benchmarks.models import Dataset
from evolution.models import Run
from teams import tokens
from tests.scripted import server as faults
from tests.scripted.models import LEAN, replacing, rows


@pytest.fixture
def api(world):
    client = Client(HTTP_AUTHORIZATION=f"Bearer {tokens.issue(world.team, world.owner, 't', read_only=False)}")

    def call(method, path, **body):
        reply = getattr(client, method)(f"/api/v1{path}", body, *([] if method == "get" else ["application/json"]))
        return reply.json() if reply.content else None

    return call


@pytest.fixture
def houses(world):
    world.program(LEAN, "newest")
    world.program(LEAN.replace("[-KEEP:]", "[:KEEP]"), "oldest")
    return world.dataset(rows(1, 6))


NEW_RUN = {"dataset": "houses", "preset": "quick", "seeds": ["newest", "oldest"], "agent": "agent", "rehearsals": False}


@pytest.fixture
def run(world, api, houses):
    world.price()
    more = {"name": "First", "reflector": "external", "generations": 2, "max_cost": 5, "max_calls": 900}
    started = api("post", "/runs", **NEW_RUN, **more, review="every", baseline="oldest")
    return world.drain(Run.objects.get(pk=started["run"]))


def test_a_run_is_started_changed_forked_and_deleted(api, run):
    path = f"/runs/{run.pk}"
    assert (run.against.name, run.account.max_cost, run.reflector) == ("oldest", 5, "external")
    api("patch", path, name="Second", guidance="Keep more.", max_calls=800, reason="Why not.")
    assert "Keep more." in api("get", f"{path}/brief")["brief"]
    assert api("get", f"{path}/events")["items"][-1]["reason"] == "Why not."
    assert "archive" in api("patch", path, name="Third", archived=True)["error"]["message"]
    assert [each["name"] for each in api("get", "/runs")["items"]] == ["Second"]
    fork = Run.objects.get(pk=api("post", f"{path}/forks", program="oldest", max_calls=700)["run"])
    assert (fork.account.max_cost, fork.account.max_calls, fork.settings.guidance) == (5, 700, "Keep more.")
    assert [str(each) for each in fork.candidates.all()] == ["oldest"]
    api("post", f"{path}/actions", action="stop")
    api("delete", path)
    assert list(Run.objects.all()) == [fork]


def test_each_action_steers_the_run(world, api, run):
    def act(action, **more):
        return api("post", f"/runs/{run.pk}/actions", action=action, **more)

    assert [act(name)["status"] for name in ("pause", "resume")] == ["paused", "running"]
    assert [act(name, generations=n)["settings"]["generations"] for name, n in (("extend", 3), ("shorten", 2))] == [
        5,
        3,
    ]
    act("merge", programs=["oldest", "newest"])
    patch = api("post", f"/runs/{run.pk}/patches", patch=replacing("KEEP = 3", "KEEP = 6"), title="Six")["id"]
    world.drain()
    api("post", f"/patches/{patch}/decision", decision="reject", reason="Too many.")
    decided = api("get", f"/patches/{patch}")
    assert (decided["title"], decided["status"], decided["reason"]) == ("Six", "rejected", "Too many.")
    merging = world.drain(run).generations.get(number=2)
    assert (str(merging.parent), str(merging.partner)) == ("oldest", "newest")
    assert act("stop")["status"] == "stopped"
    act("finish")
    assert world.drain(run).verdict


def test_an_estimate_follows_its_arguments_and_starts_nothing(api, houses):
    short, long = (api("post", "/estimates", **NEW_RUN, reflector="reflector", generations=n) for n in (1, 9))
    one, two = (
        api("post", "/comparison-estimates", programs=["newest"], datasets=["houses"], agent="agent", cases=n)
        for n in (1, 2)
    )
    assert short["calls"][1] < long["calls"][1]
    assert one["calls"][1] < two["calls"][1]
    assert (api("get", "/runs")["count"], api("get", "/comparisons")["count"]) == (0, 0)


def test_a_comparison_scores_as_asked_and_its_lost_cases_are_retried(world, api, houses):
    question = houses.open_cases.first().question
    world.server.fault = lambda call: faults.FILTERED if question in call.text else None
    asked = {"programs": ["newest"], "datasets": ["houses"], "agent": "agent", "split": "all", "name": "Mine"}
    number = api("post", "/comparisons", **asked, scorer="exact-match")["comparison"]
    world.drain()
    (result,) = api("get", f"/comparisons/{number}")["results"]
    assert (result["scorer"], result["cases"], result["lost"]) == ("exact-match", 6, 1)
    assert api("get", "/comparisons")["items"] == [{"comparison": number, "name": "Mine"}]
    world.server.fault, path = lambda call: None, f"/evaluations/{result['evaluation']}"
    assert api("post", f"{path}/retries")["retrying"]
    world.drain()
    assert (api("get", path)["score"], api("get", f"{path}/results")["count"]) == (0.5, 6)


def test_a_program_is_added_published_and_bundled(api):
    number = api("post", "/programs", source=LEAN, title="Lean")["id"]
    api("post", f"/programs/{number}/publication", name="support", production=True)
    assert api("get", "/library")["items"] == [{"name": "support", "version": 1, "program": number, "production": True}]
    assert [each["id"] for each in api("get", "/programs", name="support@production")["items"]] == [number]
    assert api("get", f"/programs/{number}")["source"] == LEAN
    assert api("get", f"/programs/{number}/bundle")["lineage"][0]["title"] == "Lean"


def test_a_dataset_lists_its_open_cases_and_is_deleted(api, houses):
    path = f"/datasets/{houses.pk}"
    assert [each["name"] for each in api("get", "/models")["items"]] == ["agent", "reflector", "embedder"]
    assert (api("get", "/datasets")["count"], api("get", path)["cases"]) == (1, 6)
    assert {each["id"] for each in api("get", f"{path}/cases")["items"]} == {each.pk for each in houses.open_cases}
    api("delete", path)
    assert not Dataset.objects.exists()
