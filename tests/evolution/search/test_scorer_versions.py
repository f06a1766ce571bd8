"""Scores of a corrected scorer never meet those of its earlier version."""

import hashlib
import json

import pytest

from benchmarks.evaluation.benches import bench_for
from benchmarks.scorers import scorer_label
from evolution.control import forks
from evolution.models import Run
from tests.scripted.models import rows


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


def test_a_scorer_that_did_not_change_finds_its_stored_bench(world, dataset):
    fields = {"dataset_id": dataset.pk, "agent_id": world.agent.pk, "judge_id": None, "embedder_id": world.embedder.pk}
    released = json.dumps(fields | {"scorer": "locomo", "limits": {}, "attempts": 0, "episodes": None}, sort_keys=True)
    assert bench_for(dataset, world.cast, scorer="locomo").digest == hashlib.sha256(released.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "version", "label"),
    [("token-f1", 1, "token F1 (version 1)"), ("token-f1", 2, "token F1"), ("locomo", 1, "LoCoMo F1")],
)
def test_only_an_earlier_version_is_labelled(name, version, label):
    assert scorer_label(name, version) == label


def test_a_fork_that_carries_scores_keeps_their_scorer(world, dataset, earlier_run):
    fork = forks.fork(earlier_run, [earlier_run.leader], world.plan(dataset, generations=1))
    assert fork.candidates.get().score == earlier_run.leader.score
    assert {each.bench.scorer_version for each in world.drain(fork).account.evaluations.all()} == {1}
    assert fork.events.filter(text__contains="keeps token F1 (version 1)").exists()


def test_a_fork_that_is_scored_afresh_gets_the_corrected_scorer(world, dataset, earlier_run):
    plan = world.plan(dataset, generations=0, static=8)
    fork = world.drain(forks.fork(earlier_run, [earlier_run.leader], plan))
    assert {each.bench.scorer_version for each in fork.account.evaluations.all()} == {2}


@pytest.mark.models
def test_the_papers_preset_searches_with_plain_token_f1(world, dataset):
    run = world.evolve(dataset, preset="paper", generations=0)
    assert run.bench.scorer == "token-f1"
    assert run.bench.scorer_version == 1
