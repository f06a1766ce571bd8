import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("MSTAR_SAMPLES"):
        pytest.skip("MSTAR_SAMPLES does not name the folder of benchmark samples")
    return Path(os.environ["MSTAR_SAMPLES"])
