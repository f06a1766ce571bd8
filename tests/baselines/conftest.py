import pytest

from baselines import references, services
from tests.scripted.memory_service import TOKEN, ScriptedMemory
from tests.scripted.models import rows


@pytest.fixture
def service():
    with ScriptedMemory() as service:
        yield service


@pytest.fixture
def hers(world, service):
    return references.of_service(services.add(world.team, "production", service.url, TOKEN, world.owner))


@pytest.fixture
def houses(world):
    return world.dataset(rows(2, 4))
