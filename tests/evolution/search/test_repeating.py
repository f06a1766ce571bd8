import pytest

from benchmarks.models import CaseResult
from evolution.search import verdicts
from tests.evolution.search.programs import keeping
from tests.scripted.models import LEAN, rows
from tests.world import outcome
from workers.models import Job

pytestmark = pytest.mark.searches


def test_the_same_run_again_is_the_same_and_free_and_says_that_the_test_was_reused(world):
    first = world.evolve(generations=3)
    sent = len(world.server.calls)
    again = world.evolve(generations=3)
    assert outcome(again) == outcome(first)
    assert len(world.server.calls) == sent
    assert again.account.calls == 0
    assert verdicts.reuse_warning(again.verdict).startswith("Test set used 2 times")


def test_width_never_depends_on_the_order_of_work(world):
    def in_order(order):
        run = world.start(generations=5, width=3)
        while job := world.runner.claimable().order_by(order).first():
            world.runner.perform(job.pk)
        return world.drain(run)

    forwards, backwards = in_order("pk"), in_order("-pk")
    assert outcome(forwards) == outcome(backwards)
    assert all(each.parent.number <= max(0, each.number - 3) for each in forwards.generations.all())


def test_a_second_delivery_does_nothing(world):
    run = world.start()
    while job := world.runner.claimable().first():
        world.runner.perform(job.pk)
        if not job.conductor and not Job.objects.filter(pk=job.pk).exists():
            before = CaseResult.objects.count(), len(world.server.calls)
            world.runner.perform(job.pk)
            assert (CaseResult.objects.count(), len(world.server.calls)) == before
    assert world.drain(run).status == "finished"


def test_confirmations_never_depend_on_the_order_of_work(world):
    def in_order(order):
        run = world.start(dataset, seeds=[world.program(LEAN)], generations=3, width=3, confirm=10, test=2)
        while job := world.runner.claimable().order_by(order).first():
            world.runner.perform(job.pk)
        done = world.drain(run).generations.order_by("number")
        return [(each.leader.number, each.challenge and each.challenge.values) for each in done]

    dataset, world.script.reflect = world.dataset(rows(4, 20)), keeping(10, 20, 15)
    forwards = in_order("pk")
    assert forwards == in_order("-pk")
    assert [leader for leader, _ in forwards] == [1, 2, 2]
