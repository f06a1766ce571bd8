import re

import pytest

from evolution.control import steering
from evolution.control.steering import Actor
from evolution.search.pool import finalist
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
