import pytest

from teams import membership
from teams.errors import Refused
from teams.models import Role, Team


def creates(world, user):
    client = world.client(user)
    offered = "Create the team" in client.get("/account/").text
    client.post("/account/teams/new/", {"name": "new"})
    assert Team.objects.filter(name="new").exists() == offered
    return offered


def test_at_first_only_the_owner_may(world):
    assert not creates(world, world.person("ana", Role.ADMIN))
    assert creates(world, world.owner)


def test_an_owner_who_is_no_admin_may_not(world):
    membership.set_role(world.owner.memberships.get(), Role.VIEWER, world.person("ana", Role.ADMIN))
    assert not creates(world, world.owner)


def test_the_installation_can_let_anyone(world):
    membership.let_anyone_create_teams(allowed=True)
    assert creates(world, world.person("ana", Role.VIEWER))


def test_a_name_that_reads_like_another_teams_is_refused(world):
    with pytest.raises(Refused, match="no other team has"):
        membership.create_team("Default", world.owner)


@pytest.mark.servers
def test_the_command_shows_and_changes_the_choice(site):
    assert site.run("teams") == {"teams": ["default"], "creators": "owner"}
    assert site.run("teams", "--creators", "anyone")["creators"] == "anyone"
    assert site.run("teams", "--creators", "owner")["creators"] == "owner"
