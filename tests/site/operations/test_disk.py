import pytest
from django.db import connection

from benchmarks.models import CaseResult
from evolution.control import steering
from mstar_site.operations.pruning import prune
from providers.models import StoredReply
from tests.scripted.models import rows
from workers import disk

pytestmark = pytest.mark.database


def test_pruning_spares_unfinished_runs(world):
    done = world.evolve(world.dataset(rows(2, 3)), generations=0)
    live = world.evolve(world.dataset(rows(2, 4), "other"), review="every")
    assert prune(world.team, days=1) == {"traces": 0, "replies": 0}
    prune(world.team, days=0)
    assert set(StoredReply.objects.values_list("dataset_id", flat=True)) == {live.bench.dataset_id}
    result = CaseResult.objects.filter(evaluation=done.baseline.evaluation).first()
    assert "was pruned" in world.client().get(result.get_absolute_url()).text
    assert "context" in live.baseline.evaluation.results.first().trace


def test_a_full_disk_pauses_the_run_and_it_resumes_whole(world, monkeypatch):
    from django.db import OperationalError

    from providers.billing import store

    disk.keep_reserve()
    run = world.start(world.dataset(rows(2, 6)), generations=1)
    world.drain(jobs=8)

    def full(*arguments):
        raise OperationalError(
            "database or disk is full" if connection.vendor == "sqlite" else "No space left on device"
        )

    with monkeypatch.context() as patched:
        patched.setattr(store.ledger, "reserve", full)
        assert world.drain(run).status == "paused"
        assert world.drain(run).account.lane.reason == disk.FULL
    steering.resume(run, steering.Actor())
    assert all(each.evaluation.measured == each.evaluation.cases for each in world.drain(run).candidates.all())
