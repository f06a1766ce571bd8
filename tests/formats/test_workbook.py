import io

import openpyxl
import pytest

from benchmarks.data.digest import digest_of
from formats.records import DataError
from formats.tables import table
from tests.world import contents_of


def saved(rows, *merged, hidden=""):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merged_cells.add(cells)
    if hidden:
        sheet = book.create_sheet(hidden)
        sheet.append(["text"])
        sheet.append(["Stale"])
        sheet.sheet_state = "hidden"
    book.save(file)
    return file.getvalue()


def test_a_merged_cell_holds_for_each_of_its_rows():
    rows = [["Visits"], ["text", "Customer"], ["a", "acme"], ["b"], ["c", "bolt"], ["d"]]
    contents = contents_of(saved(rows, "A1:B1", "B3:B4", "B5:XFD1048576"), "a.xlsx")
    assert [e.scope + e.text for e in contents.episodes] == ["acmea", "acmeb", "boltc", "boltd"]


@pytest.mark.parametrize(
    ("second", "merged"),
    [([None, None, None, "R?", "r"], ("A2:A3", "B2:B3", "C2:C3")), ([None, None, "b"], ("A2:A3", "D2:D3", "E2:E3"))],
    ids=["text", "question"],
)
def test_a_merged_text_or_question_counts_once(second, merged):
    rows = [["id", "time", "text", "question", "answer"], [1, "2026-03-02", "a", "Q?", "q"], second]
    assert digest_of(contents_of(saved(rows, *merged), "a.xlsx")) == digest_of(contents_of(saved(rows), "a.xlsx"))


def test_a_hidden_sheet_is_told_of():
    contents = contents_of(saved([["text"], ["a"]], hidden="Old"), "a.xlsx")
    assert [episode.text for episode in contents.episodes] == ["a"]
    assert contents.warnings == ("a.xlsx, sheet Old is hidden, and was passed over. Unhide it to load it.",)


def test_too_many_rows_are_refused_before_the_sheet_is_parsed(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    assert len(contents_of(saved([["text"], *[["a"]] * 49]), "a.xlsx").episodes) == 49
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(DataError, match="more than 50 rows"):
        contents_of(saved([["text"], *[["a"]] * 50]), "a.xlsx")


def test_too_many_merged_cells_are_refused(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    with pytest.raises(DataError, match="more than 50 merged cells"):
        contents_of(saved([["text", "scope", "kind"], ["a", "b", "c"], *[["d"]] * 30], "B2:B99", "C2:C99"), "a.xlsx")
