import os
from importlib.util import find_spec

import pytest


def lacking(reason):
    """A bare machine may lack what a test needs. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_lora():
    if not find_spec("peft"):
        lacking("the extra lora is not installed; `./run install-lora` installs it")
