import os
from pathlib import Path

import pytest
from django.db.models.signals import post_migrate

from tests.needs import lacking
from tests.scripted.base_model import save_base_model
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer

collect_ignore = [] if os.environ.get("MSTAR_TEST_OLLAMA") else ["site/management/test_ollama.py"]


def pytest_configure(config):
    for marker in (
        "models: needs the built-in models, which CI downloads",
        "servers: starts a browser or processes; skipped on a bare machine",
        "searches: its tests with a team run whole searches, for minutes in all; skipped on a bare machine",
        "database: depends on locks, queries or messages that differ on PostgreSQL and Redis, so it runs there too",
    ):
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        searches = item.get_closest_marker("searches") and "world" in item.fixturenames
        if searches or {"visit", "site"} & set(item.fixturenames):
            item.add_marker("servers")


def pytest_runtest_setup(item):
    if item.get_closest_marker("servers") and not (os.environ.get("CI") or os.environ.get("MSTAR_TEST_SERVERS")):
        pytest.skip("it starts a browser or processes, or works long against a server; set MSTAR_TEST_SERVERS=1")
    if item.get_closest_marker("models") and not os.environ.get("CI"):
        from mstar_runtime.local.downloads import model_states

        if not all(state.ready for state in model_states()):
            pytest.skip("the built-in models are not downloaded; `./run` fetches them")


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("MSTAR_SAMPLES"):
        lacking("MSTAR_SAMPLES does not name the folder of benchmark samples")
    return Path(os.environ["MSTAR_SAMPLES"]).resolve()


@pytest.fixture(autouse=True, scope="session")
def quick_flush():
    """Nothing reads Django's permissions or content types, which it would make again after every test."""
    from django.contrib.contenttypes.management import create_contenttypes

    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)


@pytest.fixture(autouse=True)
def no_download(request, monkeypatch):
    """Without the reranker, relevance comes from the embedder, which these tests script."""
    if not request.node.get_closest_marker("models"):
        monkeypatch.setattr("providers.doors.local_reranker", lambda: None)


@pytest.fixture
def no_sandbox(monkeypatch):
    """Hides Landlock from this process. Gives the sources that are loaded from then on."""
    from mstar_runtime.sandbox import confine, host, launcher

    def launch(**options):
        guest = launcher.launch(**options)
        loaded.append(options["source"])
        return guest

    loaded = []
    monkeypatch.setattr(confine, "_landlock_version", lambda: 0)
    monkeypatch.setattr(launcher, "_server", None)
    monkeypatch.setattr(host, "launch", launch)
    launcher.sandbox_problem.cache_clear()
    yield loaded
    launcher.sandbox_problem.cache_clear()
    if launcher._server:
        launcher._server._control.close()
        launcher._server.process.wait()


@pytest.fixture(scope="session")
def base_model_folder(tmp_path_factory):
    return save_base_model(tmp_path_factory.mktemp("base-model"))


@pytest.fixture
def base_model(base_model_folder, settings):
    settings.MSTAR_LORA_MODEL = base_model_folder
    return base_model_folder


@pytest.fixture
def server():
    with ScriptedServer(ScriptedModels()) as server:
        yield server


@pytest.fixture
def world(transactional_db, server):
    from tests.world import World

    world = World(server)
    yield world
    world.close()


@pytest.fixture
def site(tmp_path, server):
    from tests.installation import Installation

    with Installation(tmp_path, server) as installation:
        yield installation


@pytest.fixture
def wiki():
    from tests.scripted.source import ScriptedSource

    with ScriptedSource() as source:
        yield source
