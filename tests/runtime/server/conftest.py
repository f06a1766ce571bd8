from contextlib import closing

import pytest

from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.scored import ScoredWith
from tests.runtime.server.served import AUTHORIZED, SOURCE, TOKEN, Package


@pytest.fixture
def memory(tmp_path, server):
    kind = type("Memory", (ServedMemory,), {"source": SOURCE, "scored": ScoredWith("agent")})
    with kind(tmp_path / "memory.db", model="agent", base_url=server.url, embedding_model="embedder") as memory:
        yield memory


@pytest.fixture
def client(memory):
    from fastapi.testclient import TestClient

    from mstar_runtime.serving.server.http import app_for

    with TestClient(app_for(memory, TOKEN, 10_000), headers=AUTHORIZED) as client:
        yield client


@pytest.fixture
def package(tmp_path, server):
    with closing(Package(tmp_path, server)) as package:
        yield package
