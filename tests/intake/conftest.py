import pytest

from mstar_runtime.local import vector_cache
from tests.runtime.serving.stores import PLAIN, kind, models, store  # noqa: F401


@pytest.fixture(autouse=True)
def own_vector_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "models_dir", lambda: tmp_path / "models")


@pytest.fixture
def serve(server):
    memories = []

    def open_memory(place):
        memories.append(kind(PLAIN)(place, **models(server.url)))
        return memories[-1]

    yield open_memory
    for memory in memories:
        memory.close()
