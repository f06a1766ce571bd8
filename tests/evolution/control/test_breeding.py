from evolution.control import reviews, steering
from evolution.control.steering import Actor
from tests.evolution.control.patches import waiting


def test_a_person_chooses_the_parent_and_retires_a_branch(world, run):
    reviews.decide(waiting(), "approve", world.owner)
    world.drain()
    steering.retire(run.baseline, True, Actor())
    assert run.candidates.filter(retired=False).count() == 0
    steering.retire(run.candidates.get(number=1), False, Actor())
    steering.choose_parent(run.candidates.get(number=1), Actor())
    reviews.decide(waiting(), "reject", world.owner, "No.")
    assert world.drain(run).generations.get(number=3).parent.number == 1
