from programs import catalogue, publishing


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
