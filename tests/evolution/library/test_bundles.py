import io

import pytest

from evolution.library import bundles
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
        (b'{"version": 2}', "Upgrade Mstar"),
    ):
        with pytest.raises(Refused, match=words):
            bundles.unbundle(other.team, data, other.owner)


def test_a_bundle_of_format_1_opens(world):
    program = bundles.unbundle(world.team, (ROOT / "tests" / "fixtures" / "bundle-1.json").read_bytes(), world.owner)
    assert program.title == "Keep 4"
    assert program.parent.title == "Notes"
    assert program.reported[0]["split"] == "open"
