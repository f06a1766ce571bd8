import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from evolution.control import reviews, steering
from evolution.control.steering import Actor
from evolution.models import Patch
from teams.errors import Conflict
from tests.evolution.control.patches import waiting
from tests.scripted.models import NOTES, keep_more, replacing
from workers.models import Job

pytestmark = [pytest.mark.database, pytest.mark.searches]


def test_a_patch_waits_before_anything_is_paid_for_and_holds_no_worker(world, run):
    calls = len(world.server.calls)
    world.drain()
    assert run.status == "waiting"
    assert run.candidates.count() == 1
    assert len(world.server.calls) == calls
    assert Job.objects.filter(due=True).count() == 0


def test_reasons_edits_guidance_and_pins_reach_the_reflector(world, run):
    reviews.decide(waiting(), "revise", world.owner, "Smaller, please.")
    world.drain()
    assert "A reviewer asked for a revision: Smaller, please." in world.requests("reflect")[-1]
    reviews.decide(waiting(), "reject", world.owner, "It only hoards.")
    world.drain()
    original = waiting()
    pinned = run.baseline.evaluation.results.filter(score=0).first().case
    steering.pin(run, pinned, True, Actor(world.owner))
    steering.adjust(run, Actor(world.owner, "To focus."), guidance="Think of order.")
    reviews.decide(original, "approve", world.owner, "", NOTES.replace("KEEP = 3", "KEEP = 77"))
    world.drain()
    brief, child = world.requests("reflect")[-1], run.candidates.get(number=2).program
    assert [
        words
        for words in (
            "It only hoards.",
            "+KEEP = 77",
            "Think of order.",
            f"pinned by a person\nQuestion: {pinned.question}",
        )
        if words not in brief
    ] == []
    assert "KEEP = 77" in child.source
    assert child.author == world.owner
    assert "KEEP = 5" in Patch.objects.get(pk=original.pk).source
    assert run.events.filter(by=world.owner, reason__in=["It only hoards.", "To focus."]).count() == 2


def test_of_people_who_decide_at_once_one_wins_and_the_rest_are_told_who(world, run):
    patch, people, together = waiting(), [world.person(name) for name in "abcd"], threading.Barrier(4)

    def decide(user):
        together.wait()
        try:
            return reviews.decide(Patch.objects.get(pk=patch.pk), "reject", user, "No.").decided_by
        except Conflict as conflict:
            return str(conflict)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(decide, people))
    [winner] = [each for each in outcomes if each in people]
    assert sum(f"already rejected by {winner}" in str(each) for each in outcomes) == 3
    assert run.events.filter(kind="decision").count() == 1


def test_only_flagged_patches_wait_and_the_mode_can_change(world, small):
    world.script.reflect = lambda brief: (
        keep_more(brief) + replacing('"""Notes"""', "LIMITS = {'read_calls': 2}") * ("for generation 2" in brief)
    )
    run = world.evolve(small, review="flagged")
    assert waiting().generation.number == 2
    assert waiting().flags == ["Raises the limit read_calls from 1 to 2"]
    steering.adjust(run, Actor(), review="auto")
    assert world.drain(run).status == "finished"


@pytest.mark.parametrize(("default", "outcome"), [("approve", "scored"), ("reject", "rejected")])
def test_a_time_out_applies_its_default(world, small, default, outcome):
    run = world.evolve(small, review="every", review_minutes=5, review_default=default, generations=1)
    assert run.status == "waiting"
    Job.objects.update(not_before=timezone.now())
    assert world.drain(run).generations.get().outcome == outcome
