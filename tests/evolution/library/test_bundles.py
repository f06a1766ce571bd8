import io
import json

import pytest

from evolution.library import bundles, packages
from teams.errors import Refused
from tests.evolution.library.shelves import SMALL
from tests.installation import ROOT
from tests.scripted.models import NOTES
from tests.world import World


def test_a_bundle_moves_a_lineage_with_its_scores_marked_as_reported(world):
    run, other = world.evolve(world.dataset(SMALL), generations=1), World(world.server, "other")
    bundle = bundles.bundle(run.candidates.get(number=1).program).encode()
    page = other.client().post("/library/import/", {"bundle": io.BytesIO(bundle)}, follow=True)
    assert "reported, not measured here" in page.text
    assert page.context["program"].parent.source == NOTES
    assert page.context["scores"] == []
    for data, words in (
        (bundle.replace(b"item.fact", b"item.oops"), "fails its checks"),
        (b"[]", "not an Mstar bundle"),
        (b'{"version": 3}', "Upgrade Mstar"),
    ):
        with pytest.raises(Refused, match=words):
            bundles.unbundle(other.team, data, other.owner)


def test_a_bundle_of_format_1_opens(world):
    program = bundles.unbundle(world.team, (ROOT / "tests" / "fixtures" / "bundle-1.json").read_bytes(), world.owner)
    assert program.title == "Keep 4"
    assert program.parent.title == "Notes"
    assert program.reported[0]["split"] == "open"


@pytest.mark.parametrize(
    ("writer", "written"),
    [("zzmember", "a person"), ("external reflector (zzmember)", "external reflector"), ("reflector", "reflector")],
)
def test_a_bundle_names_no_member(world, writer, written):
    program = world.program()
    program.author, program.writer, program.approver = world.person("zzmember"), writer, "zzmember"
    program.save()
    bundle = bundles.bundle(program)
    assert "zzmember" not in bundle
    assert json.loads(bundle)["lineage"][0]["writer"] == written


def test_a_bundle_and_a_package_warn_of_what_they_hold(world):
    program = world.evaluate(f"{NOTES}# kettle0x0\n", world.dataset(SMALL), cases=2).program
    assert "copied your data" in json.loads(bundles.bundle(program))["warning"]
    assert b"copied your data" in packages.package(program)["NOTICE.txt"]
    assert packages.warnings(program)[1] == "The source quotes your data: kettle0x0."
