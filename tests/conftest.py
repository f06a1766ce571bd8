import os
import shutil
import tempfile
from pathlib import Path

import pytest

# Before Django reads its settings: no test may touch the user's own home, models' keys or servers.
HOME = tempfile.mkdtemp(prefix="mstar-tests-")
for name in [name for name in os.environ if name.startswith("OPENAI_") or name.endswith("_MODEL")]:
    del os.environ[name]
for name in ("DATABASE_URL", "REDIS_URL", "MSTAR_URL", "MSTAR_CONCURRENCY", "MSTAR_STEPS"):
    os.environ.pop(name, None)
os.environ["MSTAR_HOME"] = HOME


def lacking(reason):
    """A bare machine may lack what a test needs. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_configure(config):
    config.addinivalue_line("markers", "models: needs the built-in models, which CI downloads")


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("models") and not os.environ.get("CI"):
        from mstar_runtime.local.downloads import model_states

        if not all(state.ready for state in model_states()):
            pytest.skip("the built-in models are not downloaded; `./run` fetches them")


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("MSTAR_SAMPLES"):
        lacking("MSTAR_SAMPLES does not name the folder of benchmark samples")
    return Path(os.environ["MSTAR_SAMPLES"])
