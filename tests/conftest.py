import os
from pathlib import Path

import pytest
from django.db.models.signals import post_migrate

from tests.needs import lacking
from tests.scripted.base_model import save_base_model
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer

STAND_FOR_THE_REST = ("test_whole_runs.py", "test_repeating.py", "test_seal.py", "test_interruptions.py")
SEARCH_ELSEWHERE = ("access", "approving", "baseline", "ending", "every_form", "grid", "no_surprises", "verdict")
collect_ignore = [] if os.environ.get("MSTAR_TEST_OLLAMA") else ["site/management/test_ollama.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "models: needs the built-in models, which CI downloads")
    config.addinivalue_line(
        "markers", "servers: starts a browser or processes, or works long against a server; skipped on a bare machine"
    )
    config.addinivalue_line(
        "markers", "database: is run again on PostgreSQL and Redis; set for each test that has a team"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"visit", "site"} & set(item.fixturenames) or searches_at_length(item):
            item.add_marker("servers")
        if {"world", "site"} & set(item.fixturenames) and not spends_its_time_elsewhere(item):
            item.add_marker("database")


def searches_at_length(item):
    """These run whole searches against the scripted server, for minutes in all. One file stands for them."""
    searches = item.path.parent.name == "search" or item.path.stem.removeprefix("test_") in SEARCH_ELSEWHERE
    return searches and "world" in item.fixturenames and item.path.name != "test_whole_runs.py"


def spends_its_time_elsewhere(item):
    """Of the journeys in a browser, those with live reloads go through Redis.

    Searches and commands differ little in their queries, so a few files stand for the rest.
    """
    return (
        item.get_closest_marker("models")
        or (item.path.parent.name in ("search", "management") and item.path.name not in STAND_FOR_THE_REST)
        or {"games", "samples"} & set(item.fixturenames)
        or item.path.name in ("test_installing.py", "test_manual.py", "test_export.py")
        or ("visit" in item.fixturenames and "reload" not in item.name)
    )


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
