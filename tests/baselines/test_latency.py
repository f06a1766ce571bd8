"""A program and an outside memory are timed alike. The clocks are scripted."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

from baselines.kinds import service_client
from benchmarks.evaluation import replay, summary
from evolution.control import runs
from evolution.reporting import reports
from mstar_runtime.sandbox import host
from mstar_runtime.sandbox.stopwatch import Stopwatch
from tests.scripted.models import LEAN, rows


@pytest.fixture
def slow_programs(monkeypatch):
    monkeypatch.setattr(Stopwatch, "seconds", 2.0)


@pytest.fixture
def run(world, hers, slow_programs):
    plan = world.plan(world.dataset(rows(2, 8)), seeds=[world.program(LEAN)], generations=0, static=4)
    return world.drain(runs.start(replace(plan, baseline=hers), world.owner))


def test_a_verdict_counts_the_programs_own_work(world, run):
    best, costs = run.verdict.best, reports.run_report(run)["test"]["costs"]["best"]
    assert costs["read"]["seconds"] == pytest.approx(best.read_cost["seconds"] + 2)
    assert costs["write"]["seconds"] == pytest.approx(best.write_cost["seconds"] + 2)
    page = world.client().get(f"/runs/{run.pk}/verdict/")
    assert page.context["costs"].rows[1].recall_seconds == pytest.approx(2)
    assert "was not timed" not in page.text


def test_a_test_that_began_before_programs_were_timed_says_so(world, run):
    best = run.verdict.best
    step = best.steps.first().summary
    best.summary = summary.combine([step, {name: part for name, part in step.items() if name != "own_seconds"}])
    best.save()
    assert "The own work of notes was not timed" in world.client().get(f"/runs/{run.pk}/verdict/").text


def test_what_the_host_embeds_for_a_program_is_its_own_work(world, slow_programs, monkeypatch):
    monkeypatch.setattr(host, "time", SimpleNamespace(monotonic=count(step=5).__next__))
    source = LEAN.replace("def read(self, query):\n", 'def read(self, query):\n        self.toolkit.embed(["a"])\n')
    evaluation = world.evaluate(source, world.dataset(rows(1, 2)))
    assert evaluation.summary["own_seconds"] == {"write": 2 * 2, "recall": 2 * (2 + 5)}


def test_a_program_whose_vectors_may_be_cached_is_given_no_times(world):
    source = LEAN.replace("def read(self, query):\n", 'def read(self, query):\n        self.toolkit.embed(["a"])\n')
    assert world.evaluate(source, world.dataset(rows(1, 2))).times == {}


def test_a_service_is_timed_without_the_attempts_that_failed(world, service, hers, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def busy_at_first(request):
        clock.now += 1
        return (503, {}) if len(service.received) == 1 else None

    service.fault = busy_at_first
    for module in (replay, service_client):
        monkeypatch.setattr(module, "time", clock)
    assert world.evaluate(hers, world.dataset(rows(1, 1))).whole_write["seconds"] == 1
