from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from teams import accounts, membership
from teams.models import AuditEntry, Role, SignInLink, User
from tests.world import World

PASSWORD = "a long enough phrase"
NEW = {"new_password1": PASSWORD, "new_password2": PASSWORD}


@pytest.fixture
def ana(world):
    return world.person("ana")


@pytest.fixture
def admin(world):
    return world.person("admin", Role.ADMIN)


@pytest.fixture
def link(ana, admin):
    return membership.reset_link(ana.memberships.get(), admin)


def signs_in(link, body=NEW, method="post", **request):
    client = Client(**request)
    getattr(client, method)(link, body)
    return "_auth_user_id" in client.session


def test_a_preview_spends_nothing_and_the_link_then_works_once(link):
    assert not signs_in(link, method="get")
    assert not signs_in(link, method="head")
    assert signs_in(link)
    assert not signs_in(link)
    assert AuditEntry.objects.last().action == "set a new password through admin's link"


@pytest.mark.parametrize("body", [{}, {"new_password1": "short", "new_password2": "short"}])
def test_without_a_good_password_it_neither_opens_the_account_nor_is_spent(link, body):
    assert not signs_in(link, body)
    assert signs_in(link)


def test_using_it_ends_the_persons_other_sessions(world, ana, link):
    earlier = world.client(ana)
    signs_in(link)
    assert earlier.get("/").status_code == 302


@pytest.mark.parametrize("role", [None, Role.MEMBER])
def test_it_ends_with_its_makers_role(world, admin, link, role):
    membership.set_role(admin.memberships.get(), role, world.owner)
    assert not signs_in(link)


def test_it_does_not_come_back_with_the_role(world, admin, link):
    for role in (Role.VIEWER, Role.ADMIN):
        membership.set_role(admin.memberships.get(), role, world.owner)
    assert not signs_in(link)


def test_it_ends_when_the_person_is_removed(world, ana, link):
    membership.set_role(ana.memberships.get(), None, world.owner)
    assert not signs_in(link)


def test_it_ends_when_the_person_has_a_team_that_its_maker_does_not_run(ana, link):
    membership.let_anyone_create_teams(allowed=True)
    membership.create_team("private", ana)
    assert not signs_in(link)


def test_it_expires(link):
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert not signs_in(link)


def test_every_link_ends_with_a_new_password(world, ana, link):
    from_the_server = accounts.sign_in_path(ana)
    world.client(ana).post("/account/", NEW)
    assert User.objects.get(pk=ana.pk).check_password(PASSWORD)
    assert not signs_in(link)
    assert not signs_in(from_the_server)


def test_the_team_page_lists_it_for_admins_who_can_revoke_it(world, ana, link):
    revoke = f"/team/links/{SignInLink.objects.get().pk}/revoke/"
    assert revoke in world.client().get("/team/").text
    assert revoke not in world.client(ana).get("/team/").text
    assert world.client(ana).post(revoke).status_code == 403
    assert World(world.server, "other").client().post(revoke).status_code == 404
    world.client().post(revoke)
    assert not signs_in(link)


def test_the_servers_link_for_someone_else_takes_a_click(ana):
    link = accounts.sign_in_path(ana)
    assert not signs_in(link, method="get")
    assert signs_in(link, {})


def test_the_owners_link_needs_no_click_only_on_the_server_itself(world, settings):
    link = accounts.sign_in_path(world.owner)
    assert not signs_in(link, method="get", REMOTE_ADDR="192.0.2.7")
    settings.MSTAR_URL = "http://mstar.example"
    assert not signs_in(link, method="get")
    settings.MSTAR_URL = ""
    assert signs_in(link, method="get")


def test_an_admins_link_for_the_owner_is_never_spent_by_opening_it(world, admin):
    assert not signs_in(membership.reset_link(world.owner.memberships.get(), admin), method="get")
