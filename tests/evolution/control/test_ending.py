"""Finishing, stopping and going on: which program is tested, and when the sealed cases are opened."""

import pytest

from benchmarks.models import Opening
from evolution.control import editing, steering
from evolution.control.steering import Actor
from evolution.models import Generation
from evolution.reporting import reports
from evolution.search import verdicts
from teams.errors import Conflict
from tests.scripted.models import LEAN, replacing, rows

pytestmark = pytest.mark.searches

BETTER = LEAN.replace("KEEP = 3", "KEEP = 24")


@pytest.fixture
def dataset(world):
    world.script.reflect = lambda brief: replacing("KEEP = 3", "KEEP = 24")
    return world.dataset(rows(1, 24))


def evolve(world, dataset, **settings):
    return world.evolve(dataset, seeds=[world.program(LEAN)], static=6, **settings)


def write_better_child(world, run):
    editing.write_child(run.baseline.program, run, BETTER.replace("= 24", "= 25"), "Keep all", world.owner)
    return world.drain(run)


def test_finish_now_tests_a_child_that_is_being_confirmed(world, dataset):
    run = world.start(world.dataset(rows(3, 24), "large"), seeds=[world.program(LEAN)], confirm=20)
    while not run.generations.filter(state=Generation.State.CONFIRMING).exists():
        world.drain(jobs=1)
    steering.finish_now(run, Actor())
    assert world.drain(run).verdict.best.program.source == BETTER


def test_finish_now_tests_a_child_that_waits_behind_another_patch(world, dataset):
    run = write_better_child(world, evolve(world, dataset, review="every"))
    steering.finish_now(run, Actor())
    run = world.drain(run)
    assert run.verdict.best.program.title == "Keep all"
    assert run.leader.program == run.verdict.best.program


@pytest.fixture
def stopped(world, dataset):
    run = evolve(world, dataset, review="every")
    steering.stop(run, Actor())
    return write_better_child(world, run)


def test_a_child_written_in_a_stopped_run_is_scored_and_opens_no_test(stopped):
    assert stopped.leader.score == 1
    assert stopped.status == "stopped"
    assert not Opening.objects.exists()


def test_that_run_can_still_be_finished(world, stopped):
    steering.finish_now(stopped, Actor())
    assert world.drain(stopped).verdict.proven


def test_adding_generations_keeps_the_earlier_verdict_in_view(world, dataset):
    run = evolve(world, dataset, generations=1)
    sentence = verdicts.sentence(run.verdict)
    steering.add_generations(run, 1, Actor())
    page = world.client().get(f"/runs/{run.pk}/verdict/").text
    assert verdicts.answer(run.last_test) in page
    assert "stay sealed" not in page
    assert [test["verdict"] for test in reports.run_report(run)["earlier_tests"]] == [sentence]


def test_a_retired_program_is_not_tested_and_the_verdict_says_why(world, dataset):
    run = write_better_child(world, evolve(world, dataset, review="every"))
    steering.retire(run.candidates.get(program__title="Keep all"), True, Actor())
    steering.finish_now(run, Actor())
    verdict = world.drain(run).verdict
    assert verdict.best == verdict.baseline
    assert "Retired programs were left aside" in verdicts.sentence(verdict)


def test_retiring_the_winner_later_is_noted_and_opens_no_test(world, dataset):
    run = evolve(world, dataset, generations=1)
    steering.retire(run.leader, True, Actor())
    assert verdicts.warnings(world.drain(run).verdict) == [f"{run.leader} is retired."]
    assert Opening.objects.count() == 1


def test_a_finished_run_is_tested_again_only_for_another_program(world, dataset):
    run = evolve(world, dataset, generations=1)
    with pytest.raises(Conflict, match="already finished"):
        steering.finish_now(run, Actor())
    steering.retire(run.leader, True, Actor())
    steering.finish_now(run, Actor())
    assert world.drain(run).verdict.uses == 2
