import pytest

from evolution.control import steering
from evolution.control.steering import Actor
from evolution.models import Patch
from tests.scripted.models import keep_more, replacing

pytestmark = pytest.mark.searches


def test_a_failed_patch_goes_back_with_its_error(world):
    world.script.reflect = lambda brief: (
        keep_more(brief) if "NameError" in brief else replacing("KEEP = 3", "KEEP = oops")
    )
    run = world.evolve(generations=1)
    assert list(Patch.objects.order_by("pk").values_list("status", flat=True)) == ["failed", "approved"]
    assert run.candidates.get(number=1).scored


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (replacing("no such line", "x"), "After 3 repairs: Hunk 1 of 1 does not match"),
        (replacing("KEEP = 3", "KEEP = 3  # same"), "the same program as notes"),
        ("I cannot help.", "The reflector gave no patch"),
    ],
)
def test_three_failed_generations_pause_the_run_with_the_cause(world, reply, words):
    world.script.reflect = lambda brief: reply
    run = world.evolve(generations=4, tool_steps=0, static=2, rotating=1, test=2)
    assert run.status == "paused"
    assert run.generations.count() == 3
    assert run.candidates.count() == 1
    assert len(world.requests("reflect")) == 12
    assert words in run.lane.reason
    world.script.reflect = keep_more
    steering.resume(run, Actor())
    assert world.drain(run).status == "finished"


def test_a_short_run_in_which_all_fails_is_no_success(world):
    world.script.reflect = lambda brief: "No."
    assert world.evolve(generations=1).status == "paused"


def test_a_frozen_part_cannot_be_patched(world):
    run = world.evolve(generations=1, frozen="code")
    assert "The code is frozen" in run.lane.reason
