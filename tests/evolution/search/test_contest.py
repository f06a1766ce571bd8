import re

import pytest

from benchmarks.evaluation import evaluations
from evolution.control import steering
from evolution.control.steering import Actor
from evolution.policies import confirmation
from evolution.search.pool import confirmations, finalist
from providers.models import Account
from tests.scripted.models import NOTES, replacing, rows

pytestmark = pytest.mark.searches


def test_racing_stops_a_clearly_worse_child_and_a_person_can_ask_for_the_rest(world):
    world.script.reflect = lambda brief: replacing("KEEP = 30", "KEEP = 1").replace(
        ">>>>>>> REPLACE", ">>>>>>> REPLACE\n" + replacing("Note the fact.", "Note.")
    )
    run = world.evolve(
        world.dataset(rows(facts=30)),
        seeds=[world.program(NOTES.replace("KEEP = 3", "KEEP = 30"))],
        generations=1,
        static=80,
        test=2,
    )
    child = run.candidates.get(number=1)
    assert child.status == "stopped"
    assert child.evaluation.done == 20
    assert child.score < 0.2
    assert sum("\nNote.\n" in text for text in world.requests("extract")) == 30
    steering.score_the_rest(child, Actor())
    world.drain()
    assert run.candidates.get(number=1).evaluation.measured == 80


def test_a_leader_that_only_fits_the_static_cases_is_not_believed(world):
    dataset = world.dataset(rows(facts=20))
    run = world.evolve(dataset, generations=0, confirm=20, test=2)
    known = sorted(dataset.cases.filter(pk__in=run.cases["static"]).values_list("question", flat=True))
    world.script.reflect = lambda brief: replacing("self.notes[-KEEP:]", f"self.notes if query.text in {known} else []")
    steering.add_generations(run, 1, Actor())
    run = world.drain(run)
    assert run.candidates.get(number=1).score == 1
    assert str(run.leader) == "notes"
    assert str(finalist(run)) == "notes"
    assert "is not confirmed" in run.generations.get().note


def test_an_unlucky_draw_is_followed_by_a_second(world):
    dataset = world.dataset(rows(facts=30))
    run = world.evolve(dataset, generations=0, static=30, confirm=8, test=2)
    unlucky = sorted(dataset.cases.filter(pk__in=run.cases["confirm"][:8]).values_list("question", flat=True))
    world.script.reflect = lambda brief: replacing(
        "self.notes[-KEEP:]", f"[] if query.text in {unlucky} else self.notes"
    )
    steering.add_generations(run, 1, Actor())
    note = world.drain(run).generations.get().note
    assert re.fullmatch(r".* takes the lead: \+0\.\d+ against notes on 16 fresh cases\.", note)


@pytest.fixture
def savings(monkeypatch):
    """Allow the play-off of a run that has had many confirmations."""
    monkeypatch.setattr(confirmation, "play_off_draws", lambda earlier: 3)


def twins(world):
    """Return a run whose child ties with the seed on the static cases, and knows all the others."""
    dataset = world.dataset(rows(facts=30))
    run = world.evolve(dataset, generations=0, static=12, confirm=6, test=2)
    static = sorted(dataset.cases.filter(pk__in=run.cases["static"]).values_list("question", flat=True))
    world.script.reflect = lambda brief: replacing(
        "self.notes[-KEEP:]", f"self.notes[-KEEP:] if query.text in {static} else self.notes"
    )
    steering.add_generations(run, 1, Actor())
    return run


def test_a_run_that_saved_nothing_pays_for_no_play_off(world):
    assert not confirmations(world.drain(twins(world)))


def test_a_play_off_finds_the_better_of_two_that_tie_on_the_static_cases(world, savings):
    run = world.drain(twins(world))
    child = run.candidates.get(number=1)
    assert child.score == run.baseline.score
    assert run.verdict.best.program == child.program
    assert [sorted(each.marks) for each in confirmations(run)] == [sorted(run.cases["confirm"][:6])] * 2
    assert run.events.filter(text=f"notes and {child} are too close to call, so they play off on 6 fresh cases.")


def test_a_play_off_is_short_and_pays_once_where_both_show_the_same(world, savings):
    run = world.evolve(world.dataset(rows(facts=30)), generations=0, static=12, confirm=4, test=2)
    world.script.reflect = lambda brief: replacing("self.notes[-KEEP:]", "list(self.notes)[-KEEP:]")
    before = len(world.requests("answer"))
    steering.add_generations(run, 1, Actor())
    run = world.drain(run)
    assert [each.measured for each in confirmations(run)] == [4] * 6
    assert len(world.requests("answer")) - before == run.generations.get().rotating.cases + 3 * 4


def test_a_run_that_its_cap_pauses_in_the_play_off_can_be_finished(world, savings, monkeypatch):
    run, begin = twins(world), evaluations.begin

    def begin_with_no_calls_left(program, bench, cases, account, purpose, **options):
        if purpose == "confirmation":
            account.refresh_from_db()
            Account.objects.filter(pk=account.pk).update(max_calls=account.calls + 100, held_calls=100)
        return begin(program, bench, cases, account, purpose, **options)

    monkeypatch.setattr(evaluations, "begin", begin_with_no_calls_left)
    run = world.drain(run)
    assert run.status == "paused"
    steering.finish_now(run, Actor())
    assert world.drain(run).status == "finished"
    assert [each.status for each in confirmations(run)] == ["stopped"] * 2
