import json
import tomllib

import pytest
from django.utils.html import escape

from evolution.library import bundles, packages
from programs import publishing
from programs.snippets import snippets
from teams.errors import Refused
from tests.evolution.library.shelves import SMALL
from tests.installation import ROOT
from tests.scripted.models import NOTES
from tests.world import World


def version(program, reference=""):
    files = packages.package(program, reference=reference)
    stated = tomllib.loads(files["pyproject.toml"].decode())["project"]["version"]
    assert f'__version__ = "{stated}"' in files["evolved_memory/__init__.py"].decode()
    return stated


def models(program):
    scored = json.loads(packages.package(program)["evolved_memory/scored.json"])
    return {name: scored[name] for name in ("agent", "options", "embedder", "limits")}


def opened(world, file):
    return bundles.unbundle(world.team, (ROOT / "tests" / "fixtures" / file).read_bytes(), world.owner)


def test_a_package_has_the_version_that_was_asked_for(world):
    first, second = world.program(), world.program(f"{NOTES}# more\n")
    assert version(first) != version(second)
    for program, name in ((first, "support"), (second, "support"), (second, "sales")):
        publishing.publish(program, name, world.owner)
    assert version(second, "support@2").startswith("2.0.0+")
    assert version(second, "sales").startswith("1.0.0+")


def test_a_program_keeps_its_models_through_two_bundles(world):
    program = world.evaluate(NOTES, world.dataset(SMALL), cases=2).program
    moved, other = program, World(world.server, "other")
    for _ in range(2):
        moved = bundles.unbundle(other.team, bundles.bundle(moved).encode(), other.owner)
    assert models(moved) == models(program)
    assert models(moved)["embedder"] == "embedder"
    assert b"(reported by a bundle)" in packages.package(moved)["README.md"]


def test_a_bundle_of_format_1_keeps_the_agent_that_it_names(world):
    assert models(opened(world, "bundle-1.json"))["agent"] == "agent"


def test_a_bundle_of_format_2_opens(world):
    assert models(opened(world, "bundle-2.json")) == {
        "agent": "agent",
        "options": {"reasoning_effort": "low"},
        "embedder": "embedder",
        "limits": {"read_chars": 500, "write_calls": 8, "read_calls": 8},
    }


def test_a_bundle_cannot_lift_the_sandboxs_limits(world):
    data = (ROOT / "tests" / "fixtures" / "bundle-2.json").read_bytes().replace(b'"read_chars"', b'"memory_bytes"')
    with pytest.raises(Refused, match="limits"):
        bundles.unbundle(world.team, data, world.owner)


def test_the_programs_page_shows_each_example(world):
    page = world.client().get(world.program().get_absolute_url()).text
    assert [each.file for each in snippets() if escape(each.text) not in page] == []


@pytest.mark.parametrize("offset", [None, -480])
def test_a_package_says_whether_it_was_scored_on_the_speakers_clocks(world, offset):
    dataset = world.dataset(SMALL)
    program = world.evaluate(NOTES, dataset, cases=2).program
    dataset.cases.update(utc_offset=offset)
    assert json.loads(packages.package(program)["evolved_memory/scored.json"])["own_clocks"] == bool(offset)
