import pytest

from evolution.control import steering
from evolution.control.steering import Actor
from evolution.models import Generation
from evolution.policies.final_pick import Entrant, ranking
from evolution.search.pool import finalist
from tests.evolution.marks import evidence, moved
from tests.evolution.search.programs import keeping
from tests.scripted.models import rows

pytestmark = pytest.mark.searches

SEED = Entrant(1, None, evidence(moved(120), moved(40)))


@pytest.mark.parametrize(
    ("others", "picked"),
    [
        pytest.param([], 1, id="alone"),
        pytest.param([Entrant(2, 1, evidence(moved(120, 3, 3)))], 1, id="a tie"),
        pytest.param([Entrant(2, 1, evidence(moved(120, 3)))], 2, id="never confirmed"),
        pytest.param([Entrant(2, 1, evidence(moved(120, 9), moved(40, 1, 2)))], 2, id="one unlucky draw"),
        pytest.param([Entrant(2, 1, evidence(moved(120, 9, 7), moved(40, 1, 5)))], 1, id="behind on all cases"),
        pytest.param([Entrant(2, 1, evidence(moved(120, 9)), eligible=False)], 1, id="not eligible"),
        pytest.param(
            [Entrant(2, 1, evidence(moved(120, 100), moved(40, 0, 4))), Entrant(3, 2, evidence(moved(120, 101)))],
            1,
            id="it and its child fit the static cases only",
        ),
        pytest.param(
            [Entrant(2, 1, evidence(moved(120, 9, 5), moved(40, 0, 8))), Entrant(3, 2, evidence(moved(120, 10, 5)))],
            1,
            id="a parent's fresh results count against its child",
        ),
    ],
)
def test_the_pick(others, picked):
    assert ranking([SEED, *others], baseline=1)[0] == picked


def test_a_child_that_was_confirming_when_the_search_ended_is_picked(world):
    world.script.reflect = keeping(20)
    run = world.start(world.dataset(rows(facts=20)), generations=1, confirm=20)
    while not run.generations.filter(state=Generation.State.CONFIRMING).exists():
        world.drain(jobs=1)
    steering.finish_now(run, Actor())
    assert finalist(run).number == 1


def test_a_retired_leader_is_neither_picked_nor_the_one_to_beat(world):
    world.script.reflect = keeping(10, 8)
    run = world.evolve(world.dataset(), generations=1)
    steering.retire(run.candidates.get(number=1), True, Actor())
    assert finalist(run) == run.baseline
    steering.add_generations(run, 1, Actor())
    assert world.drain(run).generations.get(number=2).leader.number == 2
