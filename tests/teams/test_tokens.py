"""What ends an API token, and what the audit trail says of passwords and downloads."""

import pytest
from django.test import Client

from mstar_site.management.commands import up
from teams import membership, tokens
from teams.models import AuditEntry, Role
from tests.world import World

pytestmark = pytest.mark.database

NEW = {"new_password1": "a long enough phrase", "new_password2": "a long enough phrase"}


def bearing(world, user):
    return Client(headers={"Authorization": f"Bearer {tokens.issue(world.team, user, 'nightly', read_only=False)}"})


def works(client):
    return client.get("/api/v1/runs").status_code == 200


def trail(world):
    return [str(entry) for entry in AuditEntry.objects.filter(team=world.team).order_by("pk")]


@pytest.mark.parametrize("way", ["own page", "reset link"])
def test_a_new_password_ends_that_persons_tokens(world, way):
    ana = world.person("ana")
    hers, others = bearing(world, ana), bearing(world, world.owner)
    if way == "own page":
        world.client(ana).post("/account/", NEW)
    else:
        Client().post(membership.reset_link(ana.memberships.get(), world.owner), NEW)
    assert [works(hers), works(others)] == [False, True]
    assert "ana changed their password, which ended 1 API token" in trail(world)


def test_the_servers_log_gets_no_sign_in_link_once_the_owner_has_a_password(world, capsys):
    assert "works once" in up._how_to_sign_in("http://mstar", world.owner)
    world.client().post("/account/", NEW)
    world.owner.refresh_from_db()
    assert "http://mstar/sign-in/ with your password" in up._how_to_sign_in("http://mstar", world.owner)


def test_only_an_admin_sees_and_revokes_anothers_token(world):
    ana, member = world.person("ana"), world.client(world.person("member"))
    hers, revoke = bearing(world, ana), f"/account/tokens/{ana.tokens.get().pk}/revoke/"
    assert ["nightly" in client.get("/team/").text for client in (member, world.client())] == [False, True]
    assert member.post(revoke).status_code == 403
    assert works(hers)
    world.client().post(revoke)
    assert not works(hers)
    assert trail(world)[-1] == "default-admin revoked ana's token nightly"


def test_a_download_is_audited_in_the_team_that_owns_it(world):
    ana, program = World(world.server, "other").person("ana"), world.program()
    world.team.memberships.create(user=ana, role=Role.VIEWER)
    route = f"/programs/{program.pk}/bundle"
    for client, path in ((world.client(ana), f"{route}.json"), (bearing(world, ana), f"/api/v1{route}")):
        client.get(path)
        assert trail(world)[-1] == f"ana downloaded program-{program.pk}.mstar.json from {path}"


def test_a_removed_person_cannot_return_by_an_invitation_that_they_saw(world):
    ana = world.person("ana")
    seen = membership.invite(world.team, Role.MEMBER, "", world.owner)
    membership.set_role(ana.memberships.get(), None, world.owner)
    assert world.client(ana).post(seen).status_code == 403
