import asyncio
import re
from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

import pytest
from asgiref.sync import async_to_sync
from django.contrib.sessions.models import Session
from django.db.backends.signals import connection_created
from django.test import Client
from django.utils import timezone

from mstar_site.web.reloads import AT_ONCE, QueuedReloads
from mstar_site.web.renderer import Renderer
from teams.models import Role
from tests.scripted.models import rows
from tests.world import World

pytestmark = pytest.mark.database


def session_of(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client.session.session_key


@async_to_sync
async def reload_together(path, sessions):
    """Each one's status and text, how many were rendered, and the most that were at once."""
    render, rendering, counts = Renderer.render, set(), []

    async def counted(renderer, scope):
        rendering.add(id(scope))
        counts.append(len(rendering))
        response = await render(renderer, scope)
        rendering.remove(id(scope))
        return response

    async def reload(session):
        headers = [(b"host", b"localhost"), (b"x-live", b"1"), (b"cookie", f"mstar_session={session}".encode())]
        outbox = []

        async def send(message):
            outbox.append(message)

        scope = {"type": "http", "method": "GET", "path": path, "query_string": b"", "headers": headers}
        await queue(scope, None, send)
        return outbox[0]["status"], b"".join(each.get("body", b"") for each in outbox).decode()

    with closing(QueuedReloads(None)) as queue, patch.object(Renderer, "render", counted):
        return await asyncio.gather(*map(reload, sessions)), len(counts), max(counts)


def test_teammates_share_a_rendering_that_holds_nothing_personal(world):
    run = world.evolve(world.dataset(rows(2, 3)), review="every")
    people = [world.person(f"watcher{number}", Role.MEMBER) for number in range(10)]
    replies, rendered, _ = reload_together(run.get_absolute_url(), [session_of(each) for each in people])
    assert rendered == 2  # the first at once, and then one for all who asked meanwhile
    for status, text in replies:
        assert status == 200
        assert "Write a child" in text
        assert "watcher" not in text
        assert (set(re.findall(r'csrfmiddlewaretoken" value="(\w+)', text))) == ({"unset"})


def test_no_one_else_is_given_it(world):
    run = world.evolve(world.dataset(rows(2, 3)), generations=0)
    names = ("member", "expired", "reset", "disabled", "removed")
    people = {name: world.person(name, Role.MEMBER) for name in names}
    people |= {"viewer": world.person("viewer", Role.VIEWER), "stranger": World(world.server, "other").owner}
    sessions = {name: session_of(user) for name, user in people.items()} | {"unknown": "abc", "none": ""}
    Session.objects.filter(pk=sessions["expired"]).update(expire_date=timezone.now() - timedelta(days=1))
    people["reset"].set_password("another password")
    people["disabled"].is_active = False
    for name in ("reset", "disabled"):
        people[name].save()
    people["removed"].memberships.all().delete()
    first = sessions["member"]  # it is rendered at once, so that the rest queue behind a member
    replies, _, _ = reload_together(run.get_absolute_url(), [first, *sessions.values()])
    found = {
        name: (status, "Write a child" in text) for name, (status, text) in zip(sessions, replies[1:], strict=True)
    }
    assert found == {
        "member": (200, True),
        "viewer": (200, False),
        **dict.fromkeys(["removed", "stranger"], (404, False)),
        **dict.fromkeys(["expired", "reset", "disabled", "unknown", "none"], (302, False)),
    }


def test_other_pages_are_rendered_for_each_person_a_few_at_a_time(world):
    people = [world.person(f"watcher{number}", Role.MEMBER) for number in range(6)]
    replies, rendered, most = reload_together("/", [session_of(each) for each in people])
    assert rendered == 6
    assert most == AT_ONCE
    assert all(person.username in text for person, (_, text) in zip(people, replies, strict=True))


def test_reloads_keep_their_connections(world):
    sessions, opened = [session_of(world.owner)] * 6, []

    def note(connection, **details):
        opened.append(connection)

    connection_created.connect(note)
    reload_together("/", sessions)
    assert len(opened) == AT_ONCE
