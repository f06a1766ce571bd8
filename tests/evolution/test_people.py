"""Reviews, steering, editing and forks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.db import connection
from django.utils import timezone

from benchmarks.models import CaseResult
from evolution.control import deletion, editing, forks, reviews, steering
from evolution.control.steering import Actor
from evolution.models import Draft, Patch, Run
from programs import publishing
from providers.choices import Cast, choose
from teams.errors import Conflict, Refused
from tests.scripted.models import NOTES, keep_more, replacing, rows
from workers.models import Job


@pytest.fixture
def small(world):
    return world.dataset(rows(2, 9))


@pytest.fixture
def run(world, small):
    """It waits for its first review."""
    return world.evolve(small, review="every", generations=3)


def waiting():
    return Patch.objects.get(status="waiting")


def test_a_patch_waits_before_anything_is_paid_for_and_holds_no_worker(world, run):
    calls = len(world.server.calls)
    world.drain()
    assert (run.status, run.candidates.count(), len(world.server.calls), Job.objects.filter(due=True).count()) == (
        "waiting",
        1,
        calls,
        0,
    )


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
    assert ("KEEP = 77" in child.source, child.author, "KEEP = 5" in Patch.objects.get(pk=original.pk).source) == (
        True,
        world.owner,
        True,
    )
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


def test_a_draft_survives_a_failed_check_a_reload_and_a_lost_race(world, run):
    client, address = world.client(), f"/patches/{waiting().pk}/edit/"
    assert (
        "line 9: SyntaxError"
        in client.post(address, {"source": NOTES.replace("= 3", "= = 3"), "action": "approve"}).text
    )
    assert "KEEP = = 3" in client.get(address).text
    reviews.decide(waiting(), "approve", world.person("quick"))
    lost = client.post(address, {"source": NOTES.replace("= 3", "= 88"), "action": "approve"})
    assert (lost.status_code, "already approved by quick" in lost.text, "KEEP = 88" in Draft.objects.get().source) == (
        409,
        True,
        True,
    )
    client.post(address, {"source": Draft.objects.get().source, "action": "child"})
    assert world.drain(run).candidates.get(program__source__contains="KEEP = 88").scored


def test_a_try_counts_against_the_run_and_takes_no_sealed_case(world, run, small):
    draft, before = (
        editing.save_draft(world.owner, run.baseline.program, waiting(), NOTES.replace("= 3", "= 9")),
        run.account.calls,
    )
    with pytest.raises(Refused, match="open cases"):
        editing.try_draft(draft, run, [small.cases.filter(sealed=True).first().pk])
    trial = editing.try_draft(draft, run, run.cases["static"][:2])
    run = world.drain(run)
    trial.refresh_from_db()
    assert (trial.score, run.account.calls) == (1, before + 2)


def test_only_flagged_patches_wait_and_the_mode_can_change(world, small):
    world.script.reflect = lambda brief: (
        keep_more(brief) + replacing('"""Notes"""', "LIMITS = {'read_calls': 2}") * ("for generation 2" in brief)
    )
    run = world.evolve(small, review="flagged")
    assert (waiting().generation.number, waiting().flags) == (2, ["Raises the limit read_calls from 1 to 2"])
    steering.adjust(run, Actor(), review="auto")
    assert world.drain(run).status == "finished"


@pytest.mark.parametrize(("default", "outcome"), [("approve", "scored"), ("reject", "rejected")])
def test_a_time_out_applies_its_default(world, small, default, outcome):
    run = world.evolve(small, review="every", review_minutes=5, review_default=default, generations=1)
    assert run.status == "waiting"
    Job.objects.update(not_before=timezone.now())
    assert world.drain(run).generations.get().outcome == outcome


def test_pause_resume_stop_extend_and_finish(world, small):
    run, actor = world.start(small, generations=5), Actor(world.owner)
    steering.pause(run, actor)
    assert (world.drain(run).status, world.server.calls) == ("paused", [])
    steering.resume(run, actor)
    world.drain(jobs=14)
    steering.stop(run, actor)
    calls = len(world.server.calls)
    assert (world.drain(run).status, len(world.server.calls), run.tests.count()) == ("stopped", calls, 0)
    steering.finish_now(run, actor)
    begun = world.drain(run).generations.count()
    assert (Run.objects.get().verdict.uses, begun < 5) == (1, True)
    steering.add_generations(run, 1, actor)
    assert (world.drain(run).status, run.generations.count()) == ("finished", begun + 1)


def test_a_person_chooses_the_parent_and_retires_a_branch(world, run):
    reviews.decide(waiting(), "approve", world.owner)
    world.drain()
    steering.retire(run.baseline, True, Actor())
    assert run.candidates.filter(retired=False).count() == 0
    steering.retire(run.candidates.get(number=1), False, Actor())
    steering.choose_parent(run.candidates.get(number=1), Actor())
    reviews.decide(waiting(), "reject", world.owner, "No.")
    assert world.drain(run).generations.get(number=3).parent.number == 1


def test_a_sealed_case_cannot_be_pinned_or_shown(world, run, small):
    sealed, client = small.cases.filter(sealed=True).first(), world.client()
    assert client.post(f"/runs/{run.pk}/steer/pin/", {"case": sealed.pk}).status_code == 404
    assert client.get(f"/datasets/{small.pk}/cases/{sealed.pk}/").status_code == 404
    assert sealed.question not in client.get(f"/datasets/{small.pk}/?tab=cases").text
    steering.finish_now(run, Actor())
    while not (result := CaseResult.objects.filter(case__sealed=True).first()):
        world.drain(jobs=1)
    assert client.get(result.get_absolute_url()).status_code == 404
    world.drain()
    assert "Pin for" not in client.get(result.get_absolute_url()).text


def test_a_fork_carries_scores_only_to_the_same_bench_and_outlives_its_source(world, small):
    source = world.evolve(small)
    events, calls, plan = (
        source.events.count(),
        len(world.server.calls),
        world.plan(small, generations=0, guidance="New."),
    )
    same = forks.fork(source, forks.pool_as_of(source, 1), plan, as_of=1)
    other = forks.fork(source, [source.leader], replace(plan, cast=Cast(choose(world.team, world.connection, "judge"))))
    assert [c.score for c in same.candidates.order_by("pk")] == [c.score for c in source.candidates.order_by("pk")[:2]]
    assert (other.candidates.get().score, len(world.server.calls), source.events.count(), set(source.forks.all())) == (
        None,
        calls,
        events,
        {same, other},
    )
    version = publishing.publish(source.leader.program, "winner", world.owner)
    deletion.delete_run(source, world.owner)
    assert (world.drain(same).status, world.drain(other).source, same.candidates.last().evaluation.results.count()) == (
        "finished",
        None,
        9,
    )
    assert version.program.evaluations.filter(purpose="test").count() >= 2
