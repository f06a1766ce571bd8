"""A form acts on what its page showed."""

import pytest

from evolution.control import steering
from evolution.models import Comparison, Run
from programs import publishing
from teams.models import Invitation, Membership, Role
from tests.site.web.forms import fields_of
from tests.world import World


@pytest.fixture
def two_teams(world):
    """The owner is in a second team too, and chose it last."""
    other = World(world.server, "other").team
    Membership.objects.create(team=other, user=world.owner, role=Role.ADMIN)
    client = world.client()
    return client, lambda: client.post(f"/account/teams/{other.pk}/")


def test_an_invitation_is_to_the_team_of_its_page(world, two_teams):
    client, switch = two_teams
    fields = fields_of(client.get("/team/"), "note")
    switch()
    assert client.post("/team/invite/", fields, follow=True).context["membership"].team == world.team
    assert Invitation.objects.get().team == world.team


def test_a_page_of_a_team_that_one_has_left_acts_on_no_other(world, two_teams):
    client, _ = two_teams
    fields = fields_of(client.get("/team/"), "note")
    Membership.objects.filter(team=world.team).delete()
    assert (client.post("/team/invite/", fields).status_code, Invitation.objects.count()) == (403, 0)


@pytest.mark.parametrize("link", ["/runs/new/?seed=", "/playground/?program=", "/comparisons/new/?program="])
def test_a_link_that_names_a_program_keeps_it_and_its_team(world, two_teams, link):
    (client, switch), program = two_teams, world.program()
    switch()
    page = client.get(f"{link}{program.pk}")
    assert (page.context["membership"].team, "notes: Notes" in page.text) == (world.team, True)


def test_a_stale_steer_form_keeps_a_teammates_guidance_and_cap(world):
    client, run = world.client(), world.start()
    page = client.get(address := f"/runs/{run.pk}/steer/")
    steering.adjust(run, steering.Actor(), guidance="Mind\nthe dates.")
    steering.set_caps(run, steering.Caps(None, 900), steering.Actor())
    client.post(address, fields_of(page, "settings") | {"review": "every"})
    client.post(address, fields_of(page, "caps") | {"max_cost": "5"})
    run = Run.objects.get()
    assert (run.settings.guidance, run.settings.review) == ("Mind\nthe dates.", "every")
    assert (run.account.max_cost, run.account.max_calls) == (5, 900)


def test_a_clash_is_shown_with_both_texts_and_a_second_save_replaces_it(world):
    client, run = world.client(), world.start()
    fields = fields_of(client.get(address := f"/runs/{run.pk}/steer/"), "settings")
    steering.adjust(run, steering.Actor(), guidance="Theirs", patience=3)
    clash = client.post(address, fields | {"guidance": "Mine"})
    assert ("is now Theirs." in clash.text, Run.objects.get().settings.guidance) == (True, "Theirs")
    client.post(address, fields_of(clash, "settings"))
    assert (Run.objects.get().settings.guidance, Run.objects.get().settings.patience) == ("Mine", 3)


@pytest.mark.parametrize("action", ["resume", "extend", "finish"])
def test_a_stale_page_does_not_undo_a_teammates_stop(world, action):
    client, run = world.client(), world.start()
    fields = fields_of(client.get(f"/runs/{run.pk}/steer/"), "count")
    steering.stop(run, steering.Actor())
    assert "has stopped since your page" in client.post(f"/runs/{run.pk}/steer/{action}/", fields, follow=True).text
    assert Run.objects.get().status == "stopped"


def test_a_stale_resume_keeps_the_cap_that_a_teammate_gave_a_comparison(world):
    client, comparison = world.client(), world.evaluate(caps=steering.Caps(calls=3)).comparisons.get()
    fields = fields_of(client.get(address := comparison.get_absolute_url()), "max_calls")
    for sent in (fields | {"max_calls": 5_000}, fields):
        client.post(address, sent)
    assert Comparison.objects.get().account.max_calls == 5_000


def test_guidance_from_a_link_is_added_to_what_there_is(world):
    client, run = world.client(), world.start(guidance="First")
    address = f"/runs/{run.pk}/steer/?guidance=Second"
    client.post(address, fields_of(client.get(address), "settings"))
    assert Run.objects.get().settings.guidance == "First\nSecond"


def test_evolving_from_a_comparison_keeps_its_embedder(world):
    world.evaluate(cases=2)
    client = world.client()
    link = client.get(Comparison.objects.get().get_absolute_url()).context["boards"][0][3]
    assert fields_of(client.get(link), "preset")["embedder"] == str(world.embedder.pk)


def test_a_fork_whose_model_was_withdrawn_asks_for_another(world):
    client, run = world.client(), world.evolve(generations=1)
    client.post(f"/connections/models/{world.agent.pk}/withdraw/")
    fields = fields_of(client.get(address := f"/runs/{run.pk}/fork/"), "preset")
    assert "agent is no longer offered" in client.post(address, fields).text
    assert Run.objects.count() == 1


def test_the_playground_heads_an_answer_with_the_name_that_was_chosen(world):
    program = publishing.publish(world.program(), "support", world.owner, "").program
    asked = {"first": program.pk, "text": "A note.", "question": "What?", "agent": world.agent.pk}
    assert " · support@1</h2>" in world.client().post("/playground/", asked, follow=True).text
