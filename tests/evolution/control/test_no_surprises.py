import pytest
from django.test import Client

from evolution.control import comments, comparisons, editing, reviews, steering
from evolution.models import Comment, Draft, Patch, Run
from evolution.search.deadlines import expire
from providers.billing.caps import Caps
from teams.errors import Refused
from tests.scripted.models import NOTES
from tests.site.web.forms import fields_of
from workers import jobs

pytestmark = pytest.mark.searches

ACTOR = steering.Actor()
EDIT = NOTES.replace("KEEP = 3", "KEEP = 9")


def waiting(world, **settings):
    return world.evolve(generations=1, review="every", **settings), Patch.objects.get()


def test_adding_generations_or_a_child_leaves_a_paused_run_paused(world):
    run, _ = waiting(world)
    steering.pause(run, ACTOR)
    steering.add_generations(run, 5, ACTOR)
    editing.write_child(run.leader.program, run, EDIT, "Nine", world.owner)
    run = world.drain(run)
    assert (run.status, run.lane.paused, run.settings.generations) == ("paused", True, 6)


def test_generations_that_have_not_begun_can_be_taken_off(world):
    run, _ = waiting(world)
    steering.add_generations(run, 5, ACTOR)
    with pytest.raises(Refused, match="this run has 5"):
        steering.remove_generations(run, 6, ACTOR)
    steering.remove_generations(run, 5, ACTOR)
    assert Run.objects.get().settings.generations == 1


@pytest.mark.parametrize(("before", "after"), [(5, 0), (0, 5)])
def test_a_new_time_out_applies_to_the_waiting_patch(world, before, after):
    run, patch = waiting(world, review_minutes=before, review_default="approve")
    steering.adjust(run, ACTOR, review_minutes=after)
    assert bool(Patch.objects.get().deadline) == jobs.asked_for(expire, [patch.pk]) == bool(after)


def test_approve_asks_about_a_saved_draft(world):
    (_, patch), client = waiting(world), world.client()
    editing.save_draft(world.owner, patch.generation.parent.program, patch, EDIT)
    asked = client.post(patch.get_absolute_url(), {"decision": "approve"})
    assert (asked.status_code, "Open your saved draft" in asked.text, Patch.objects.get().status) == (
        409,
        True,
        "waiting",
    )
    client.post(patch.get_absolute_url(), {"decision": "original"})
    assert Patch.objects.values_list("status", "edited_source").get() == ("approved", "")


def test_a_try_keeps_the_typed_reason_and_title(world):
    (_, patch), client = waiting(world), world.client()
    fields = fields_of(client.get(address := f"/patches/{patch.pk}/edit/"), "source")
    typed = {"source": EDIT, "reason": "Four is too few.", "title": "Keep nine"}
    after = fields_of(client.post(address, fields | typed | {"action": "try"}, follow=True), "source")
    assert Draft.objects.get().trial
    client.post(address, after | {"action": "approve"})
    assert Patch.objects.values_list("title", "reason").get() == ("Keep nine", "Four is too few.")


def test_an_edit_with_no_title_does_not_pass_for_the_original(world):
    run, patch = waiting(world)
    title = patch.title
    reviews.decide(patch, "approve", world.owner, source=EDIT)
    assert world.drain(run).candidates.get(number=1).program.title == f"An edit of: {title}"
    assert f"<q>{title}</q>" in world.client().get(patch.get_absolute_url()).text


def test_a_comment_is_deleted_by_its_author_or_an_admin(world):
    author, other, program = world.person("author"), world.person("other"), world.program()
    first, second = (f"/comments/{comments.add(program, 'Hm.', author).pk}/delete/" for _ in range(2))
    assert [each.post(first).status_code for each in (Client(), world.client(other), world.client(author))] == [
        401,
        403,
        302,
    ]
    world.client().post(second)
    assert not Comment.objects.exists()


def test_a_cap_too_small_for_a_verdict_is_named_first_and_never_offers_to_finish(world):
    dataset = world.dataset()
    assert world.plan(dataset, caps=Caps(calls=5_000)).warnings() == []
    roomy = world.drain(world.start(dataset, caps=Caps(calls=5_000)), jobs=3)
    steering.stop(roomy, ACTOR)
    tight = Caps(calls=roomy.account.held_calls + 1)
    assert "too small for a verdict" in world.plan(dataset, caps=tight).warnings()[0]
    run = world.drain(world.start(dataset, caps=tight, generations=9))
    assert (roomy.account.held_calls > 0, run.status, "finish now" in run.lane.reason) == (True, "paused", False)


def test_the_list_of_comparisons_tells_paused_and_stopped_from_the_rest(world):
    comparison = world.evaluate(caps=Caps(calls=2)).comparisons.get()
    assert ">paused</span>" in world.client().get("/comparisons/").text
    comparisons.give_up(comparison, "Enough.")
    assert ">stopped</span>" in world.client().get("/comparisons/").text


def test_an_embedder_cannot_become_the_reflector(world):
    address = f"/runs/{world.start().pk}/steer/reflector/"
    statuses = [world.client().post(address, {"model": each.pk}).status_code for each in (world.embedder, world.agent)]
    assert statuses == [404, 302]


def test_a_cap_that_is_lowered_past_the_reserve_pauses_at_once_and_says_what_the_test_needs(world):
    run, patch = waiting(world, caps=Caps(calls=5_000))
    spent, held = run.account.calls, run.account.held_calls
    steering.set_caps(run, Caps(calls=spent + held - 1), ACTOR)
    reviews.decide(patch, "approve", world.owner)
    run = world.drain(run)
    assert (run.account.calls, run.lane.reason.startswith(f"The final test may take {held} calls")) == (spent, True)
