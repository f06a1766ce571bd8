"""Scores of a corrected scorer never meet those of its earlier version."""

import pytest

from benchmarks.evaluation.benches import bench_for
from benchmarks.scorers import scorer_label
from evolution.control import forks
from evolution.models import Run
from tests.scripted.models import rows

pytestmark = pytest.mark.searches


@pytest.fixture
def dataset(world):
    return world.dataset(rows(1, 10))


@pytest.fixture
def earlier_run(world, dataset):
    run, bench = world.start(dataset, generations=0), bench_for(dataset, world.cast, scorer_version=1)
    Run.objects.filter(pk=run.pk).update(bench=bench, test_bench=bench)
    return world.drain(run)


def test_a_corrected_scorer_has_a_bench_of_its_own(world, dataset):
    assert bench_for(dataset, world.cast) != bench_for(dataset, world.cast, scorer_version=1)


@pytest.mark.parametrize(
    ("name", "version", "label"),
    [("token-f1", 1, "token F1 (version 1)"), ("token-f1", 3, "token F1"), ("locomo", 1, "LoCoMo F1")],
)
def test_only_an_earlier_version_is_labelled(name, version, label):
    assert scorer_label(name, version) == label


def test_a_fork_is_scored_afresh_by_the_corrected_scorer(world, dataset, earlier_run):
    fork = world.drain(forks.fork(earlier_run, [earlier_run.leader], world.plan(dataset, generations=0)))
    assert {each.bench.scorer_version for each in fork.account.evaluations.all()} == {3}


@pytest.mark.models
def test_the_papers_preset_searches_with_plain_token_f1(world, dataset):
    run = world.evolve(dataset, preset="paper", generations=0)
    assert run.bench.scorer == "token-f1"
    assert run.bench.scorer_version == 1
