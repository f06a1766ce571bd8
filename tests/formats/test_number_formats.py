import io
from datetime import datetime

import openpyxl
import pytest

from formats.tables.number_formats import as_shown
from tests.world import contents_of


@pytest.mark.parametrize(
    ("value", "pattern", "shown"),
    [
        (0.075, "0.0%", "7.5%"),
        (501, "00000", "00501"),
        (5550123, "000-0000", "555-0123"),
        (2.675, "0.00", "2.68"),
        (-9800, '"$"#,##0.00', "-$9,800.00"),
        (-3.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$(3.50)"),
        (12, "#,##0.00\\ [$€-407]", "12.00 €"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (123456789012, "0.00E+00", 123456789012),
        (0.3, "General", 0.3),
        (True, "0", True),
        (datetime(2026, 7, 4), "mmmm d, yyyy", "July 4, 2026"),
        (datetime(2026, 7, 4), "mm-dd-yy", datetime(2026, 7, 4)),
    ],
)
def test_a_value_is_as_the_sheet_shows_it(value, pattern, shown):
    assert as_shown(value, pattern) == shown


def test_an_answer_takes_its_format_and_a_time_does_not():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["time", "question", "answer"], [datetime(2026, 7, 4, 9), "Tax?", 0.2]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["C2"].number_format = "mmm yyyy", "0%"
    book.save(file)
    case = contents_of(file.getvalue(), "a.xlsx").cases[0]
    assert (case.answer, case.time) == ("20%", datetime(2026, 7, 4, 9))


def test_ids_scopes_and_evidence_match_whatever_their_formats():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["scope", "id", "text", "question", "answer", "evidence"])
    book.active.append([7, 1001, "The gate sticks."])
    book.active.append([7, 1002, None, "What sticks?", "The gate", 1001])
    for cell, pattern in {"A2": "0.00", "A3": "000", "B2": "#,##0", "F3": "#,##0.0"}.items():
        book.active[cell].number_format = pattern
    book.save(file)
    contents = contents_of(file.getvalue(), "a.xlsx")
    (episode,), (case,) = contents.episodes, contents.cases
    assert (episode.scope, episode.id, case.scope) == ("7", "1001", "7")
    assert (len(case.evidence), contents.warnings) == (1, ())
