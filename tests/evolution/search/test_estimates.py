import pytest

from benchmarks.data import datasets


@pytest.mark.parametrize("name", ["sample", "locomo"])
def test_the_estimate_holds_the_real_number_of_calls(world, request, name):
    path = name if name == "sample" else str(request.getfixturevalue("samples") / "locomo")
    plan = world.plan(datasets.find(world.team, path), generations=3, static=12, test=12, confirm=6)
    estimate = plan.estimate()
    world.evolve(plan.dataset, generations=3, static=12, test=12, confirm=6)
    assert estimate.low.calls <= len(world.server.calls) <= estimate.high.calls <= 3 * estimate.low.calls
    assert estimate.low.cost is None
