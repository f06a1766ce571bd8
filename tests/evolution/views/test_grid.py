import re

import pytest

from benchmarks.models import CaseResult
from evolution.control import editing
from evolution.reporting.grid import Grid
from tests.scripted.models import NOTES, rows

pytestmark = pytest.mark.searches

FIRST_TWO = NOTES.replace("self.notes[-KEEP:]", "self.notes[:2]")


@pytest.fixture
def run(world):
    """The seed keeps the last three facts of ten, and its child the first two."""
    run = world.evolve(world.dataset(rows(3, 10)), generations=0, static=30)
    editing.write_child(run.leader.program, run, FIRST_TWO, "Keep the first", world.owner)
    return world.drain(run)


def facts(grid, cases):
    return {int(grid.questions[case][-2]) for case in cases}


def test_it_finds_specialists_regressions_and_unsolved_cases(run):
    grid = Grid(run)
    seed, child = grid.rows.values()
    other = child if grid.best == seed else seed
    assert facts(grid, grid.broken(child)) == {7, 8, 9}
    assert grid.broken(seed) == set()
    assert grid.specialists(5) == [(other, len(other.passed))]
    assert facts(grid, grid.unsolved) == {2, 3, 4, 5, 6}
    assert grid.cases[-len(grid.unsolved) :] == grid.unsolved


def test_a_cell_opens_its_case(world, run):
    text = world.client().get(f"/runs/{run.pk}/grid/").text
    cells = re.findall(r'class="cell (\w+)" href="/results/(\d+)/"[^>]+title="([^"]+) \(', text)
    results = CaseResult.objects.filter(evaluation__purpose="static").in_bulk()
    assert {int(pk) for _, pk, _ in cells} == set(results)
    for kind, pk, question in cells:
        assert results[int(pk)].case.question == question
        assert results[int(pk)].failed == (kind in ("fail", "broke"))


def test_a_lost_case_is_no_regression(world, run):
    evaluation = run.candidates.get(number=1).evaluation
    evaluation.values = []
    evaluation.save()
    [_, line] = world.client().get(f"/runs/{run.pk}/grid/").context["lines"]
    assert line.broken == 0
    assert set(re.findall(r"cell (\w+)", line.cells)) == {"lost"}


def test_a_category_narrows_the_cases(run):
    grid = Grid(run, "odd")
    assert facts(grid, grid.cases) == {1, 3, 5, 7, 9}


def test_the_lineage_compares_any_two_of_its_own_programs(world, run):
    seed, child = run.candidates.order_by("number")
    client, address = world.client(), f"/runs/{run.pk}/compare/"
    assert f'action="{address}"' in client.get(run.get_absolute_url()).text
    shown = client.get(address, {"program": seed.pk, "with": child.pk}).context
    assert (shown["after"], shown["before"]) == (seed.evaluation, child.evaluation)
    stranger = world.start(run.bench.dataset).candidates.get()
    assert client.get(address, {"program": stranger.pk}).status_code == 404
