import pytest

from evolution.control import editing, steering
from evolution.reporting.status import standing_of
from tests.scripted.models import LEAN

pytestmark = pytest.mark.database


def test_a_child_that_a_person_wrote_is_not_counted_against_the_plan(world):
    run = world.evolve(generations=1)
    editing.write_child(run.leader.program, run, LEAN, "Lean", world.owner)
    world.drain()
    assert ">1 of 1<" in world.client().get("/").text
    steering.adjust(run, steering.Actor(), review="every")
    steering.add_generations(run, 2, steering.Actor())
    while not run.generations.filter(number=3).exists():
        run = world.drain(run, jobs=1)
    assert standing_of(run).text.startswith("Generation 3 of 4:")


def test_each_run_shows_the_kind_of_its_best_program(world):
    world.evolve(generations=0)
    assert "Extracted fields in Python values, found by its own rules" in world.client().get("/").text


def test_a_run_with_no_proven_gain_has_no_green_banner(world):
    text = world.client().get(world.evolve(generations=0).get_absolute_url()).text
    assert 'class="notice heading finished"' in text
