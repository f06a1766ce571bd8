"""Every module, name and argument of commit 06679eb still works. The fixture lists them."""

import inspect
import json
import subprocess
import sys
from importlib import import_module
from operator import attrgetter

import pytest

from evolution.control import steering
from evolution.models import Run
from tests.installation import ROOT

RELEASED = json.loads((ROOT / "tests" / "fixtures" / "names-1.json").read_text())


def missing(module, entry):
    name, _, arguments = entry.rstrip(")").partition("(")
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        return [name]
    if not arguments or inspect.signature(found, follow_wrapped=False).parameters.keys() == {"arguments", "named"}:
        return []  # the latter translates a renamed argument
    return [f"{name}({each})" for each in arguments.split(",") if each not in inspect.signature(found).parameters]


def test_every_released_name_is_still_there():
    gone = {
        name: lacking
        for name, entries in RELEASED.items()
        if (module := import_module(name))
        and (lacking := [m for each in entries.split() for m in missing(module, each)])
    }
    assert gone == {}


def test_a_moved_module_is_the_same_one_under_both_names():
    assert import_module("evolution.steering") is steering


def test_a_renamed_class_and_argument_work_under_their_released_names(world):
    released, run = import_module("evolution.steering"), world.start()
    released.pause(run=run, hand=released.Hand(world.owner))
    assert Run.objects.get().status == "paused"


@pytest.mark.parametrize(
    "line", ["from benchmarks import digest", "import mstar_runtime.shipped", "import mstar_site.plugin"]
)
def test_it_is_imported_first_in_a_process_without_django(line):
    assert subprocess.run([sys.executable, "-c", line], cwd=ROOT, capture_output=True, text=True).stderr == ""
