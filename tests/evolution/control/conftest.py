import pytest

from tests.scripted.models import rows


@pytest.fixture
def small(world):
    return world.dataset(rows(2, 9))


@pytest.fixture
def run(world, small):
    """It waits for its first review."""
    return world.evolve(small, review="every", generations=3, test=2)
