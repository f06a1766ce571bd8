import pytest
from django.test import Client

from teams import accounts, membership
from teams.errors import Refused
from teams.models import Role
from tests.world import World

pytestmark = pytest.mark.database

PASSWORD = "a long enough phrase"


def test_a_sign_in_link_works_once(world):
    path = accounts.sign_in_path(world.owner)
    assert [Client().get(f"{path}?next=//example.org").get("Location"), Client().get(path).status_code] == ["/", 403]


def test_five_wrong_passwords_lock_out_until_a_reset_link_sets_a_new_one(world):
    person = world.person("ana")
    person.set_password(PASSWORD)
    person.save()

    def sign_in(password):
        return Client().post("/sign-in/", {"username": "ana", "password": password}).status_code

    assert [sign_in(PASSWORD), *(sign_in("wrong") for _ in range(5)), sign_in(PASSWORD)] == [
        302,
        200,
        200,
        200,
        200,
        429,
        429,
    ]
    link = membership.reset_link(person.memberships.get(), world.owner)
    Client().post(link, {"new_password1": PASSWORD[::-1], "new_password2": PASSWORD[::-1]})
    assert sign_in(PASSWORD[::-1]) == 302


def test_an_invitation_works_once_and_one_person_can_be_in_two_teams(world):
    other = World(world.server, "other")
    path, client = membership.invite(world.team, Role.VIEWER, "", world.owner), other.client()
    assert [client.post(path).status_code, Client().get(path).status_code] == [302, 403]
    assert "Team default" in client.get("/").text
    client.post(f"/account/teams/{other.team.pk}/")
    assert "Team other" in client.get("/").text
    with pytest.raises(Refused, match="of which you are no admin"):
        membership.reset_link(other.owner.memberships.get(team=world.team), world.owner)


def test_a_team_keeps_an_admin(world):
    with pytest.raises(Refused, match="needs an admin"):
        membership.set_role(world.owner.memberships.get(), Role.MEMBER, world.owner)


def test_older_accounts_that_differ_by_case_each_still_sign_in(world):
    for name in ("ana", "Ana"):
        person, client = world.person(name), Client()
        person.set_password(PASSWORD)
        person.save()
        client.post("/sign-in/", {"username": name, "password": PASSWORD})
        assert client.session["_auth_user_id"] == str(person.pk)


def test_a_name_signs_in_whatever_its_case_and_its_spellings_share_one_lockout(world):
    person = world.person("Mia")
    person.set_password(PASSWORD)
    person.save()

    def sign_in(name, password):
        return Client().post("/sign-in/", {"username": name, "password": password}).status_code

    assert sign_in("mia", PASSWORD) == 302
    assert [sign_in(name, "wrong") for name in ("mia", "MIA", "mIa", "miA", "Mia")][-1] == 429


def test_of_older_accounts_that_differ_by_case_each_keeps_its_name(world):
    for name in ("Mia", "mia"):
        world.person(name)
    assert [accounts.account_name(name) for name in ("Mia", "mia", "MIA")] == ["Mia", "mia", "MIA"]
