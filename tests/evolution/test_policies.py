import pytest

from benchmarks.statistics import Mark
from evolution.policies import racing
from evolution.settings import PRESETS, Settings


def test_a_race_with_more_looks_needs_more_evidence_to_stop():
    leader = {case: Mark(0, 0.5) for case in range(20)}
    child = {case: Mark(0, 0.1 if case % 2 else 0.7) for case in range(20)}
    child[0] = Mark(0, 0.3)  # now 2.2 standard errors short of a gain worth having
    assert [racing.clearly_worse(leader, child, looks) for looks in (1, 5, 20)] == [True, False, False]


@pytest.mark.parametrize(
    ("preset", "changes", "confirm"),
    [
        ("default", {"static": 90}, 30),
        ("default", {"static": 9}, 20),
        ("default", {"static": 900}, 40),
        ("default", {"static": 60, "confirm": 35}, 35),
        ("paper", {"static": 90}, 0),
    ],
)
def test_confirmation_shrinks_with_the_static_cases(preset, changes, confirm):
    assert Settings.of(preset, **changes).confirm == confirm


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_with_no_change_is_itself(preset):
    assert Settings.of(preset) == PRESETS[preset]
