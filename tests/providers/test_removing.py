from benchmarks.models import Drafting
from evolution.library import playground
from evolution.models import Play
from intake import drafting
from providers import connections
from providers.billing.caps import Caps
from providers.models import Connection
from tests.providers.spending import SMALL


def test_drafts_outlive_their_connection(world):
    drafting.start(world.dataset(SMALL), world.agent, 3, Caps())
    world.drain()
    connections.delete(world.connection, world.owner)
    assert len(Drafting.objects.get().drafts) == 3
    assert Connection.objects.get().encrypted_key == ""
    assert not connections.offered(world.team)


def test_playground_answers_outlive_their_connection(world):
    playground.start([world.program()], world.cast, "The kettle is in the attic.", "Where is the kettle?")
    connections.delete(world.connection, world.owner)
    assert Play.objects.count() == 1


def test_a_connection_that_nothing_names_goes(world):
    connections.delete(world.connection, world.owner)
    assert not Connection.objects.exists()


def test_the_page_names_the_unfinished_work_that_uses_it(world):
    dataset = world.dataset(SMALL)
    world.evaluate(dataset=dataset, cases=1)
    drafting.start(dataset, world.agent, 3, Caps(calls=1))
    world.drain()
    assert "Using it now: Drafting for houses." in world.client().get(f"/connections/{world.connection.pk}/").text
