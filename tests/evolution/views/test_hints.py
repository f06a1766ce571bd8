import asyncio
import json

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from asgiref.testing import ApplicationCommunicator
from django.db import transaction

from teams import membership
from tests.world import World
from workers import push
from workers.models import Lane

pytestmark = pytest.mark.database


def heard(world, user, query, happen):
    """The lanes that a socket is told of, and "closed" if it is closed."""
    from mstar_site.asgi import application

    cookie = f"mstar_session={world.client(user).session.session_key}".encode()
    headers = [(b"host", b"localhost"), (b"origin", b"http://localhost"), (b"cookie", cookie)]

    @async_to_sync
    async def listen():
        push.send_from(asyncio.get_running_loop())
        scope = {"type": "websocket", "path": "/ws/", "query_string": query.encode(), "headers": headers}
        socket, found = ApplicationCommunicator(application, scope), set()
        await socket.send_input({"type": "websocket.connect"})
        await socket.receive_output(10)
        await sync_to_async(transaction.atomic(happen))()
        while not found or not await socket.receive_nothing(2 * push.SPACING_SECONDS):
            message = await socket.receive_output(10)
            found |= set(json.loads(message["text"])["lanes"]) if "text" in message else {"closed"}
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        await socket.wait(10)
        return found

    return listen()


@pytest.mark.parametrize(
    ("query", "lanes"), [("lanes=7", {7}), ("lanes=7,9", {7}), ("lanes=", set()), ("lanes=*", {7, 8}), ("", {7, 8})]
)
def test_a_socket_hears_of_the_inbox_and_of_the_lanes_of_its_team_that_it_names(world, query, lanes):
    other = World(world.server, "other").team

    def happen():
        for lane in (Lane(pk=7, team=world.team), Lane(pk=8, team=world.team), Lane(pk=9, team=other)):
            push.hint(lane)
        push.hint_inbox(world.team.pk)

    assert heard(world, world.owner, query, happen) == lanes | {push.INBOX}


def test_one_that_names_its_lanes_is_closed_when_its_person_is_removed(world):
    person = world.person("member")
    found = heard(world, person, "lanes=7", lambda: membership.set_role(person.memberships.get(), None, world.owner))
    assert found == {"closed"}
