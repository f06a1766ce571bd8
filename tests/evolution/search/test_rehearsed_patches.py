"""Every patch is rehearsed before review, where that is free."""

import pytest

from evolution.control import reviews
from evolution.models import Patch
from tests.scripted.models import NOTES, replacing, rows
from tests.scripted.searching import BLIND, SEEKER

BLINDING = replacing("SKIP = 0", "SKIP = 1")


def waiting_run(world, seed=SEEKER, **settings):
    return world.evolve(world.dataset(rows(1, 15)), seeds=[world.program(seed)], external=True, static=4, **settings)


def test_the_reviewer_reads_the_rehearsal_before_paying(world):
    run = waiting_run(world, BLIND, review="every")
    calls = len(world.server.calls)
    patch = reviews.propose(run, replacing("SKIP = 1", "SKIP = 0"))
    world.drain()
    assert "finds evidence for 100% of 10 cases, against 0%" in world.client().get(patch.get_absolute_url()).text
    assert len(world.server.calls) == calls


def test_a_child_that_clearly_loses_evidence_goes_back_unpaid(world):
    run = waiting_run(world)
    reviews.propose(run, BLINDING)
    assert world.drain(run).candidates.count() == 1
    assert "In rehearsal it clearly loses evidence" in reviews.brief_text(run)


def test_a_person_can_have_it_scored_all_the_same(world):
    run = waiting_run(world)
    patch = reviews.propose(run, BLINDING)
    for _ in range(2):
        world.client().post(f"/patches/{patch.pk}/score/")
        world.drain()
    assert [each.score for each in run.candidates.order_by("pk")] == [1, 0]


def test_a_child_that_saves_context_is_not_sent_back(world):
    run = waiting_run(world, SEEKER.replace("WIDTH = 1", "WIDTH = 3"))
    assert reviews.propose(run, BLINDING + replacing("WIDTH = 3", "WIDTH = 1")).status == Patch.Status.CHECKED


@pytest.mark.parametrize("settings", [{"rehearsals": False}, {"preset": "paper"}])
def test_rehearsals_can_be_off(world, settings):
    assert not world.plan(**settings).settings.rehearsals


def test_a_rehearsal_that_would_cost_calls_is_not_made(world):
    run = waiting_run(world, NOTES)
    calls = len(world.server.calls)
    assert "would cost calls" in reviews.propose(run, replacing("KEEP = 3", "KEEP = 4")).rehearsal["words"]
    assert len(world.server.calls) == calls


def test_the_editor_rehearses_a_draft(world):
    run = waiting_run(world, BLIND)
    address, form = f"/programs/{run.baseline.program_id}/child/?run={run.pk}", {"source": SEEKER, "action": "rehearse"}
    assert "100% of 10 cases, against 0%" in world.client().post(address, form, headers={"HX-Request": "true"}).text
