from evolution.library import playground
from programs import catalogue, publishing
from tests.scripted.models import LEAN


def test_the_playground_shows_two_programs_side_by_side(world):
    client, blind = world.client(), catalogue.builtin(world.team, "no-memory")
    seeing = publishing.publish(world.program(), "notes", world.owner).program
    form = {
        "first": seeing.pk,
        "second": blind.pk,
        "agent": world.agent.pk,
        "text": "2026-01-01 The kettle is in the attic\n\nHello",
        "question": "Where is the kettle?",
    }
    address = client.post("/playground/", form).url
    world.drain()
    assert [play.result["answer"] for play in client.get(address).context["plays"]] == ["attic", "unknown"]


def test_dated_episodes_are_written_in_the_order_of_time(world):
    newest = world.program(LEAN)
    text = "2026-03-01 The kettle is in the attic\n\n2026-01-01 The kettle is in the shed\n\nHello"
    (play,) = playground.start([newest], world.cast, text, "Where is the kettle?")
    world.drain()
    play.refresh_from_db()
    assert play.result["context"] == "The kettle is in the shed\nThe kettle is in the attic\nHello"


def test_two_unpublished_programs_can_be_chosen(world):
    first, second = world.program(), world.program(LEAN, "lean")
    form = {"first": first.pk, "second": second.pk, "agent": world.agent.pk, "text": "Hello", "question": "Who?"}
    plays = world.client().post("/playground/", form, follow=True).context["plays"]
    assert [play.program for play in plays] == [first, second]
