import os

import pytest


def lacking(reason):
    """A bare machine may lack what a test needs. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
