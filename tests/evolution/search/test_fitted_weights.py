"""A run fits the weights of its seed, and of a reflector's patch."""

import pytest

from benchmarks.evaluation import rehearsals
from evolution.control import editing, reviews, tool_use
from evolution.search.experiments import fits
from mstar_runtime.sandbox import may_run
from programs import approvals
from programs.weights import weights_of
from tests.scripted.models import rows
from tests.scripted.searching import RANKER

pytestmark = pytest.mark.searches

SIGNAL = ', "named": n.split()[1] + "?" in query.text'
UNINFORMED = RANKER.replace(SIGNAL, "").replace(', "named": 0.0', "")


def started(world, seed=RANKER, data=None, **settings):
    settings = {"external": True, "static": 6, "generations": 2} | settings
    return world.evolve(world.dataset(data or rows(1, 20)), seeds=[world.program(seed)], **settings)


def test_the_first_child_is_the_seed_with_fitted_weights(world):
    run = started(world)
    child = run.candidates.get(number=1)
    assert (child.parent, child.program.title, child.score) == (run.baseline, fits.TITLE, 1)
    assert reviews.awaiting(run).number == 2


def test_it_is_reviewed_like_any_other(world):
    started(world, review="every")
    page = world.client().get(reviews.waiting(world.team).get().get_absolute_url()).text
    assert "Fitted weights show 100.0% of the evidence" in page


@pytest.mark.parametrize("settings", [{"frozen": "code"}, {"rehearsals": False}, {"seed": UNINFORMED}])
def test_otherwise_the_first_generation_is_the_reflectors(world, settings):
    assert reviews.awaiting(started(world, **settings)).number == 1


@pytest.mark.parametrize("cases", [20, 45])
def test_a_fit_sees_no_case_that_decides_anything(world, monkeypatch, cases):
    used, real = set(), rehearsals.rehearse

    def watched(source, bench, cases, charge, **more):
        used.update(cases)
        return real(source, bench, cases, charge, **more)

    monkeypatch.setattr(rehearsals, "rehearse", watched)
    run = started(world, data=rows(1, cases), confirm=20)
    assert used
    assert run.cases["confirm"] or cases == 20
    assert used.isdisjoint([*run.cases["static"], *run.cases["confirm"], *run.cases["test"]])


def test_a_reflectors_new_signal_gets_its_weight_and_a_persons_does_not(world):
    run = started(world, UNINFORMED)
    assert '+WEIGHTS = {"late"' in tool_use.use_tool(run, "tune", {"patch": RANKER})
    patch = reviews.propose(run, RANKER)
    assert weights_of(patch.source)["WEIGHTS"]["named"] > 0
    assert "after a fit of its weights" in patch.rehearsal["words"]
    own = editing.write_child(run.baseline.program, world.drain(run), RANKER, "Mine", world.owner)
    world.drain()
    assert run.candidates.get(number=1).score == 1
    assert run.candidates.get(number=own.number).program.source == RANKER


def test_with_no_sandbox_a_patch_is_fitted_only_once_approved(world, no_sandbox):
    approvals.approve(world.team, UNINFORMED, "Seed", world.owner)
    run = started(world, UNINFORMED)
    patch = reviews.propose(run, RANKER)
    world.drain()
    assert not any('"named"' in source for source in no_sandbox)
    reviews.decide(patch, "approve", world.owner)
    child = world.drain(run).candidates.get(number=1)
    assert child.score == 1
    approvals.withdraw(approvals.approval_of(patch.source).sha256, world.owner)
    assert not may_run(child.program.source)
