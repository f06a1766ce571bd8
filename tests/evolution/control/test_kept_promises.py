"""An action has the effect that its button names, or says why not."""

import json

import pytest

from evolution.control import editing, reviews, steering
from evolution.control.steering import Actor
from evolution.library import bundles, packages
from evolution.library.scores import reported_scores
from evolution.models import Generation, Patch
from teams.errors import Conflict, Refused
from tests.evolution.control.patches import waiting
from tests.scripted.models import LEAN, replacing, rows

pytestmark = pytest.mark.searches

EDIT = LEAN.replace("KEEP = 3", "KEEP = 9")


def evolve(world, name="houses", seeds=(LEAN,), **settings):
    programs = [world.program(source, f"seed{number}") for number, source in enumerate(seeds)]
    settings = {"review": "every", "generations": 1, "rotating": 1, "rehearsals": False} | settings
    return world.evolve(world.dataset(rows(1, 6), name), seeds=programs, **settings)


@pytest.mark.parametrize("bred", [False, True])
def test_stop_names_the_child_that_it_calls_off_and_it_can_be_scored_later(world, bred):
    run, client = evolve(world), world.client()
    generation = editing.write_child(run.baseline.program, run, EDIT, "Keep nine", world.owner)
    world.drain(jobs=int(bred))
    assert bool(Generation.objects.get(pk=generation.pk).child) == bred
    assert "calls off the scoring of “Keep nine”" in client.get(f"/runs/{run.pk}/steer/").text
    assert "This called off the scoring of “Keep nine”" in client.post(f"/runs/{run.pk}/steer/stop/", follow=True).text
    assert run.events.filter(text="Called off: the scoring of “Keep nine”.").exists()
    address = generation.patches.get().get_absolute_url()
    assert "Score it now" in client.get(address).text
    client.post(f"{address}score/")
    assert world.drain(run).candidates.get(number=3).score == 1
    assert "Score it now" not in client.get(address).text
    with pytest.raises(Refused, match="the same program"):
        editing.write_child(run.baseline.program, run, EDIT, "Again", world.owner)


@pytest.mark.parametrize("settings", [{"generations": 1}, {"generations": 5, "patience": 1}])
def test_a_merge_happens_though_the_search_was_about_to_end(world, settings):
    run = evolve(world, seeds=(LEAN, LEAN.replace("[-KEEP:]", "[:KEEP]")), external=True, review="auto", **settings)
    newest, oldest = run.candidates.order_by("pk")
    steering.merge(newest, oldest, Actor())
    for keep in (1, 9):
        reviews.propose(run, replacing("KEEP = 3", f"KEEP = {keep}"))
        run = world.drain(run)
    assert run.candidates.get(number=2).partner == oldest
    assert run.settings.generations == max(2, settings["generations"])


def test_no_parent_is_promised_once_the_search_has_ended(world):
    run = evolve(world)
    steering.choose_parent(run.baseline, Actor())
    with pytest.raises(Refused, match="this run has 0"):
        steering.remove_generations(run, 1, Actor())
    steering.finish_now(run, Actor())
    assert run.events.filter(text="Called off: the choice of seed0 as the next parent.").exists()
    with pytest.raises(Conflict, match="Add a generation first"):
        steering.choose_parent(run.baseline, Actor())


def test_a_try_shows_only_beside_the_code_that_was_tried(world):
    run, client = evolve(world), world.client()
    address = f"/patches/{waiting().pk}/edit/"
    client.post(address, {"source": EDIT, "action": "try", "case": run.cases["static"][:1]})
    world.drain()
    link = client.get(address).context["draft"].trial.results.get().get_absolute_url()
    assert link in client.get(address).text
    page = client.post(address, {"source": EDIT.replace("= 9", "= 1")}, follow=True).text
    assert (link in page, "The code has changed since your last try" in page) == (False, True)


def test_the_editor_offers_a_rehearsal_only_where_one_is_free(world):
    run = evolve(world, seeds=(LEAN, LEAN.replace("append(raw_text)", "append(item.fact)")))
    pages = [
        world.client().get(f"/programs/{seed.program_id}/child/?run={run.pk}").text
        for seed in run.candidates.order_by("pk")
    ]
    assert ['id="rehearse"' in page for page in pages] == [True, False]
    assert "cannot be rehearsed for free" in pages[1]


def test_a_withdrawn_patch_has_no_buttons_and_keeps_the_typed_reason(world):
    run, patch = evolve(world), waiting()
    steering.stop(run, Actor())
    page = world.client().post(patch.get_absolute_url(), {"decision": "reject", "reason": "Too slow."}).text
    assert ('name="decision"' in page, "Too slow." in page) == (False, True)


def test_a_decision_leads_to_its_own_run(world):
    _, run = evolve(world, "first"), evolve(world, "second")
    patch = Patch.objects.get(generation__run=run)
    page = world.client().post(patch.get_absolute_url(), {"decision": "approve"}, follow=True)
    assert page.redirect_chain == [(run.get_absolute_url(), 302)]
    assert "1 more patch waits in the inbox" in page.text


def test_a_score_says_that_it_was_searched_on_wherever_it_goes(world):
    program = evolve(world, review="auto").baseline.program
    bundle = bundles.bundle(program)
    scores = json.loads(bundle)["lineage"][0]["scores"]
    assert {each["split"]: each["searched_on"] for each in scores} == {"sealed": False, "open": True}
    imported = bundles.unbundle(world.team, bundle.encode(), world.owner)
    assert [each.searched_on for each in reported_scores(imported)] == [False, True]
    for each in (program, imported):
        assert b"(searched on)" in b"".join(packages.package(each, "notes").values())
        assert "(searched on)" in world.client().get(each.get_absolute_url()).text
