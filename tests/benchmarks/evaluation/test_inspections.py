import pytest

from tests.evolution.library.shelves import SMALL

pytestmark = pytest.mark.database


def test_a_memory_is_browsed_free_and_searched(world):
    evaluation, client = world.evaluate(dataset=world.dataset(SMALL), split="static"), world.client()
    address, calls = (
        f"/evaluations/{evaluation.pk}/memory/{evaluation.steps.first().scope_id}/",
        len(world.server.calls),
    )
    client.post(address)
    world.drain()
    assert [client.get(address, {"q": words}).context["page"].paginator.count for words in ("", "KETTLE", "%")] == [
        6,
        1,
        0,
    ]
    assert len(world.server.calls) == calls
