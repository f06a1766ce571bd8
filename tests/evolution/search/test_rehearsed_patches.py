"""Every patch is rehearsed before review, where that is free."""

from dataclasses import replace

import pytest

from evolution.control import reviews
from evolution.models import Patch
from evolution.search.experiments import open_cases
from evolution.search.experiments.contrast import before_review
from evolution.search.experiments.open_cases import OpenCases
from programs.patching import unified_diff
from tests.scripted.models import NOTES, replacing, rows
from tests.scripted.searching import BLIND, SEEKER

pytestmark = pytest.mark.searches

BLINDING = replacing("SKIP = 0", "SKIP = 1")


def waiting_run(world, seed=SEEKER, **settings):
    return world.evolve(world.dataset(rows(1, 15)), seeds=[world.program(seed)], external=True, static=4, **settings)


def test_the_reviewer_reads_the_rehearsal_before_paying(world):
    run = waiting_run(world, BLIND, review="every")
    calls = len(world.server.calls)
    patch = reviews.propose(run, replacing("SKIP = 1", "SKIP = 0"))
    world.drain()
    assert "finds evidence for 100.0% of 10 cases, against 0.0%" in world.client().get(patch.get_absolute_url()).text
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
    assert "It was scored anyway" in world.client().get(patch.get_absolute_url()).text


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
    assert "100.0% of 10 cases, against 0.0%" in world.client().post(address, form, headers={"HX-Request": "true"}).text


def test_two_presses_before_any_work_make_one_child(world):
    run = waiting_run(world)
    patch = reviews.propose(run, BLINDING)
    for _ in range(2):
        world.client().post(f"/patches/{patch.pk}/score/")
    assert run.generations.filter(manual=True).count() == 1


def on_the_datasets_questions(statement):
    line = "        named = sum("
    return f'        if "0x" in query.text:\n            {statement}\n{line}', line


def test_a_crash_is_no_saving_of_context(world):
    new, old = on_the_datasets_questions("raise KeyError('gone')")
    patch = reviews.propose(waiting_run(world), unified_diff(SEEKER, SEEKER.replace(old, new)))
    assert patch.sent_back
    assert "failed on 10 of them, first with line 34: KeyError" in patch.error


def test_a_call_that_the_source_hides_is_neither_sent_nor_an_outage(world):
    new, old = on_the_datasets_questions(
        "getattr(self.toolkit, 'llm_' + 'completion')([{'role': 'user', 'content': 'Hi'}])"
    )
    hidden = SEEKER.replace(old, new)
    run = waiting_run(world)
    calls = len(world.server.calls)
    assert "would cost calls" in before_review(run, SEEKER, hidden)["words"]
    assert len(world.server.calls) == calls


def test_a_rehearsal_adds_scopes_only_up_to_a_size(world, monkeypatch):
    run = world.evolve(world.dataset(rows(12, 3)), seeds=[world.program(SEEKER)], external=True, static=4)
    everywhere = OpenCases(run).rehearsed
    monkeypatch.setattr(open_cases, "REHEARSAL", replace(open_cases.REHEARSAL, chars=0))
    assert set(OpenCases(run).static) <= set(OpenCases(run).rehearsed) < set(everywhere)
