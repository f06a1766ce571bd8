"""Real processes, for which the kernel has no Landlock."""

import sys

import pytest

from tests.installation import ROOT
from tests.scripted.searching import RANKER


@pytest.fixture
def site(site):
    site.command = [sys.executable, ROOT / "tests" / "without_landlock.py", *site.command]
    return site


def test_a_models_run_from_a_file_with_each_approval(site):
    assert "mstar approve" in site.run("lint", site.notes, status=3)["error"]
    site.run("approve", site.notes)
    waiting = site.spawn("evolve", "--dataset", site.data, "--from", site.notes, "--preset=quick", "--generations=1")
    assert "mstar approve --patch 1 --show" in waiting.communicate()[0]
    assert "KEEP = 4" in site.run("approve", "--patch", 1, "--show")["source"]
    site.run("approve", "--patch", 1)
    assert site.run("evolve", "--resume", 1)["status"] == "finished"


def test_a_tuned_program_is_approved_as_its_parent_is(site):
    site.notes.write_text(RANKER)
    site.run("approve", site.notes)
    tuned = site.run("tune", site.notes, "--dataset", site.data, "--to", "tuned.py")
    assert tuned["after"] > tuned["before"]
    assert site.run("lint", "tuned.py")["ok"]
    site.run("approve", site.notes, "--withdraw")
    assert not site.run("lint", "tuned.py", status=3)["ok"]
