"""A run whose verdict is stated against a named baseline."""

from dataclasses import replace

import pytest

from baselines import references
from evolution.control import deletion, runs, steering
from evolution.models import Run
from evolution.reporting import reports
from evolution.views import public_report
from programs import catalogue
from teams.errors import Refused
from tests.scripted.models import LEAN, replacing, rows

pytestmark = pytest.mark.searches


def evolve(world, baseline):
    seed = world.program(LEAN.replace("KEEP = 3", "KEEP = 100"))
    plan = world.plan(world.dataset(rows(6, 8)), seeds=[seed], generations=0, static=4)
    return world.drain(runs.start(replace(plan, baseline=baseline), world.owner))


def test_the_verdict_is_stated_against_her_memory(world, service, hers):
    service.keep = 1
    run = evolve(world, hers)
    test = reports.run_report(run)["test"]
    assert test["against"] == "production"
    assert test["verdict"].startswith("The new memory (notes) is better than the baseline, production.")
    assert test["baseline"] == 1 / 8
    assert test["costs"]["baseline"]["read"]["cost"] is None
    page = world.client().get(f"/runs/{run.pk}/verdict/").text
    assert "Gain over production" in page
    assert "so its cost is unknown" in page
    for path in (hers.get_absolute_url(), run.get_absolute_url(), run.verdict.baseline.get_absolute_url()):
        assert world.client().get(path).status_code == 200


def test_a_second_final_test_sees_that_her_memory_has_changed(world, service, hers):
    world.script.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 24")
    plan = world.plan(world.dataset(rows(1, 24)), seeds=[world.program(LEAN)], generations=1, static=6)
    run = world.drain(runs.start(replace(plan, baseline=hers), world.owner))
    assert run.verdict.baseline.score == 1
    service.fault = lambda request: (200, {"text": ""})
    steering.retire(run.leader, True, steering.Actor())
    steering.finish_now(run, steering.Actor())
    service.received.clear()
    test = world.drain(run).verdict
    assert test.baseline.score == 0
    assert test.reworded.scored
    assert len(service.bodies("recall")) == test.baseline.cases


def test_her_memorys_failures_prove_no_gain(world, service, hers):
    service.fault = lambda request: (
        (400, {}) if any(x in request.body.get("question", "") for x in ("x1?", "x2?")) else None
    )
    test = evolve(world, hers).verdict
    assert test.baseline.lost
    assert test.gain.mean == 0
    assert not test.proven


def test_the_verdict_warns_where_her_memory_recalled_nothing(world, service, hers):
    service.fault = lambda request: (200, {"text": ""})
    [warning] = reports.run_report(evolve(world, hers))["test"]["warnings"]
    assert warning.startswith("production: Every recall was empty.")


def test_an_ordinary_program_may_be_the_baseline(world):
    test = reports.run_report(evolve(world, catalogue.builtin(world.team, "no-memory")))["test"]
    assert test["verdict"].startswith("The new memory (notes) is better than the baseline, no-memory.")
    assert test["best_seed"] == 1


def test_a_program_that_is_another_runs_baseline_outlives_its_own_run(world):
    first = world.evolve(generations=1)
    child = first.candidates.get(number=1).program
    runs.start(replace(world.plan(first.bench.dataset), baseline=child))
    deletion.delete_run(first, world.owner)
    child.refresh_from_db()
    assert child.evolved


def test_a_baseline_that_does_not_work_is_refused_at_the_start(world, service, hers):
    service.fault = lambda request: (401, {})
    with pytest.raises(Refused, match="production does not work"):
        evolve(world, hers)
    assert not Run.objects.exists()


def test_an_outage_in_the_final_test_pauses_the_run_until_it_is_over(world, service, hers):
    service.fault = lambda request: (404, {}) if "kettle" in request.body.get("question", "") else None
    run = evolve(world, hers)
    assert run.status == "paused"
    service.fault = lambda request: None
    steering.resume(run, steering.Actor())
    assert world.drain(run).verdict.uses == 1


def test_a_public_report_hides_the_address(world, service):
    service.keep = 1
    run = evolve(world, references.find(world.team, service.url, may_name_address=True))
    page = public_report.html(public_report.report(run, public_report.Choices(with_text=True, with_source=True)))
    assert "127.0.0.1" not in page
    assert "is better than the baseline, the team" in page


@pytest.mark.servers
def test_the_commands_take_an_address(site, service):
    assert site.evolve("--baseline", service.url, "--generations", "0")["test"]["against"] == service.url
    results = site.run("compare", service.url, "no-memory", "--dataset", site.data)["results"]
    assert [each["score"] for each in results] == [1, 0]
    service.fault = lambda request: (503, {})
    down = site.run("evaluate", service.url, "--dataset", site.data, status=3)
    assert down["status"] == "not_measured"


def test_her_memory_is_not_described_as_a_program(world, hers):
    test = evolve(world, hers).verdict
    page = world.client().get(f"/evaluations/{test.best.pk}/against/{test.baseline.pk}/").text
    assert "It is an outside memory" in page
    assert page.count("Stores in") == 1
