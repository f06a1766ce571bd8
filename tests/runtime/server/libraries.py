from importlib.util import find_spec

from tests.installation import ROOT
from tests.needs import lacking


def need_library(module):
    if not find_spec(module):
        lacking(f"{module} is not installed; `./run install agents langgraph mem0` installs it")


def need_program(path):
    """One that .ci/run puts in .venv."""
    if not (found := ROOT / ".venv" / path).exists():
        lacking(f"{found} is missing; .ci/run installs it")
    return found
