from datetime import datetime

from tests.world import contents_of


def test_front_matter_gives_the_date_though_its_lines_end_in_spaces():
    assert contents_of("--- \ndate: 2026-07-04 \n--- \nMinutes", "a.md").episodes[0].time == datetime(2026, 7, 4)
