"""The example plugin of commit 06679eb runs unchanged."""

import sys

import pytest

from benchmarks.data import datasets
from benchmarks.environments import ENVIRONMENTS
from benchmarks.formats import FORMATS
from benchmarks.plugins import Registry
from benchmarks.records import CaseRecord
from benchmarks.scorers import SCORERS
from tests.installation import ROOT
from tests.scripted.models import LEAN

ENTRY_POINTS = """
[mstar.formats]
doors = released_doors:DoorsFormat
[mstar.environments]
doors = released_doors:Doors
[mstar.scorers]
within-ten-percent = released_doors:WithinTenPercent
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (tmp_path / "released_doors.py").write_text((ROOT / "tests" / "fixtures" / "plugin-1.py.txt").read_text())
    (about := tmp_path / "released-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: released\nVersion: 1\n")
    (about / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    for registry in (FORMATS, SCORERS, ENVIRONMENTS):
        monkeypatch.setattr(registry, "_installed", Registry(registry.kind, {})._installed)


def test_its_format_is_read_and_its_games_are_played(world, tmp_path):
    world.script.answer = lambda call: "open door 2"
    (tmp_path / "house.doors").write_text("red 2\nblue 1\n")
    assert world.evaluate(LEAN, datasets.find(world.team, str(tmp_path / "house.doors"))).score == 0.5


@pytest.mark.parametrize(("answer", "score"), [("About 95", 1), ("About 80", 0)])
def test_its_scorer_scores(answer, score):
    assert SCORERS["within-ten-percent"].score(CaseRecord("house", "a", (), "100"), answer, None).value == score
