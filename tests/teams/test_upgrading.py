"""The release let anyone create a team, and stored no link's maker."""

import gzip
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from teams import accounts, membership
from teams.models import AuditEntry, SignInLink, User
from tests.installation import ROOT, Installation

MIGRATION = import_module("teams.migrations.0004_carry_access_over")


def test_a_stored_link_gets_its_maker_from_the_log_and_works_only_if_that_is_still_right(world):
    User.objects.create_user("removed")
    makers = {"ana": world.owner.username, "ben": "removed", "cy": None, "signed-in-since": world.owner.username}
    for name, maker in makers.items():
        if maker:
            AuditEntry.objects.create(team=world.team, actor=maker, action=f"made a password reset link for {name}")
        expires_at = timezone.now() + timedelta(days=1)
        SignInLink.objects.create(user=world.person(name), token_hash=name, expires_at=expires_at)
    world.client(User.objects.get(username="signed-in-since"))
    MIGRATION.find_link_makers(apps, None)
    assert {link.user.username: link.by for link in accounts.open_links()} == {"ana": world.owner, "cy": None}


def test_migrating_an_empty_database_leaves_team_creation_closed(transactional_db):
    MIGRATION.keep_team_creation_open(apps, None)
    assert not membership.anyone_creates_teams()


@pytest.mark.servers
def test_in_a_released_database_anyone_still_creates_teams(tmp_path, server):
    path = tmp_path / "home" / "mstar.sqlite3"
    path.parent.mkdir()
    path.write_bytes(gzip.decompress((ROOT / "tests" / "fixtures" / "database-1.sqlite3.gz").read_bytes()))
    with Installation(tmp_path, server, team_server=False) as site:
        assert site.run("teams")["creators"] == "anyone"
