"""A program that is too costly to serve cannot lead."""

import pytest

from evolution.reporting import reports
from teams.errors import Refused
from tests.scripted.models import LEAN, replacing, rows

pytestmark = pytest.mark.searches


def evolve(world, seed, patch, budget):
    world.script.reflect = lambda brief: patch
    return world.evolve(world.dataset(rows(1, 9)), seeds=[world.program(seed)], generations=1, static=4, budget=budget)


def test_a_better_child_over_the_budget_neither_leads_nor_is_tested(world):
    run = evolve(world, LEAN, replacing("KEEP = 3", "KEEP = 9"), "read_tokens=40")
    assert run.candidates.get(number=1).score == 1
    assert run.verdict.best.program == run.baseline.program
    assert "against a budget of 40" in reports.run_report(run)["programs"][1]["over_budget"]


def test_a_worse_child_within_the_budget_replaces_a_seed_over_it(world):
    run = evolve(world, LEAN.replace("KEEP = 3", "KEEP = 9"), replacing("KEEP = 9", "KEEP = 2"), "read_tokens=40")
    assert run.verdict.best.program == run.candidates.get(number=1).program


def test_the_answer_is_not_among_the_calls_of_a_read(world):
    run = evolve(world, LEAN, replacing("KEEP = 3", "KEEP = 9"), "read_calls=0, write_calls=0")
    assert run.leader.number == 1
    assert "Score against the cost of a question" in world.client().get(run.get_absolute_url()).text


@pytest.mark.parametrize("budget", ["speed=1", "read_calls", "read_calls=-1", "read_tokens=nan"])
def test_a_budget_that_makes_no_sense_is_refused(world, budget):
    with pytest.raises(Refused, match="NAME=N"):
        world.plan(budget=budget)


def test_a_read_that_crashes_is_within_no_budget(world):
    crash = replacing("self.notes[-KEEP:]", "self.notes[-KEEP:] if '0x' not in query.text else self.gone")
    run = evolve(world, LEAN, crash, "read_tokens=1")
    assert run.candidates.get(number=1).score == 0
    assert run.verdict.best.program == run.baseline.program


def test_the_pages_say_what_the_budget_left_aside(world):
    page = world.client().get(
        evolve(world, LEAN, replacing("KEEP = 3", "KEEP = 9"), "read_tokens=40").get_absolute_url()
    )
    assert "nothing within the budget beat the starting memory" in page.text
    assert page.text.count('<span class="badge">over budget</span>') == 1
