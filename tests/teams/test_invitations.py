import pytest
from django.test import Client

from teams import membership
from teams.models import AuditEntry, Invitation, Role, User


def register(world, name):
    link, password = membership.invite(world.team, Role.VIEWER, "", world.owner), "a long enough phrase"
    return Client().post(link, {"username": name, "password1": password, "password2": password})


def test_an_invitation_to_a_higher_role_raises_it(world):
    ana = world.person("ana", Role.VIEWER)
    world.client(ana).post(membership.invite(world.team, Role.ADMIN, "", world.owner))
    assert ana.memberships.get().role == Role.ADMIN
    assert AuditEntry.objects.last().action == "rose from viewer to admin, invited by default-admin"


@pytest.mark.parametrize("role", [Role.VIEWER, Role.MEMBER])
def test_one_that_would_raise_nothing_is_neither_spent_nor_logged(world, role):
    ana = world.person("ana", Role.MEMBER)
    page = world.client(ana).post(membership.invite(world.team, role, "", world.owner))
    assert "You are already a member" in page.text
    assert ana.memberships.get().role == Role.MEMBER
    assert Invitation.objects.exists()
    assert not AuditEntry.objects.filter(actor="ana").exists()


def test_saving_the_same_role_is_not_logged_as_a_change(world):
    membership.set_role(world.person("ana").memberships.get(), Role.MEMBER, world.owner)
    assert not AuditEntry.objects.exists()


def test_a_withdrawn_invitation_is_named_in_the_log(world):
    link = membership.invite(world.team, Role.ADMIN, "for Ana", world.owner)
    world.client().post(f"/team/invitations/{Invitation.objects.get().pk}/withdraw/")
    assert Client().get(link).status_code == 403
    assert AuditEntry.objects.last().action == "withdrew the invitation of an admin (for Ana)"


@pytest.mark.parametrize(
    ("taken", "wanted"),
    [
        ("owner", "Owner"),
        ("owner", "\uff2fwner"),
        ("owner", "owner\u3164"),
        ("zo\u00eb", "ZOE\u0308"),
        ("stra\u00dfe", "STRASSE"),
        ("admin", "ADM\u0130N"),
    ],
)
def test_a_name_that_reads_like_another_is_refused_and_the_invitation_kept(world, taken, wanted):
    world.person(taken)
    assert "one that reads the same, is taken" in register(world, wanted).text
    assert User.objects.count() == 2
    assert Invitation.objects.exists()


def test_an_accent_makes_another_name(world):
    world.person("zoe")
    assert register(world, "zo\u00eb").status_code == 302
