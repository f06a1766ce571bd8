import pytest

from evolution.settings import PRESETS, Settings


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
