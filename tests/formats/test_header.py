import pytest

from formats.records import DataError
from tests.world import contents_of

COLUMNS = {"text": "Remark made"}
BODY = "north,Agent,The pump was serviced.\nnorth,Customer,The gate sticks.\nsouth,Agent,The roof leaks.\n"
HEADER = "Site,Spoken by,Remark made\n"
TABLES = {
    "a cell that is a field's name": HEADER + BODY,
    "an index without a name": ",Site,Remark made\n0,north,One\n1,north,Two\n2,south,Three\n",
    "a remark in the margin": "Site,Remark made,\nnorth,One,\nnorth,Two,look again\nsouth,Three,\n",
    "a title": "Visits, spring\n\n" + HEADER + BODY,
    "a title that is a field's name": "Notes,,\n" + HEADER + BODY,
}


@pytest.mark.parametrize("kind", TABLES)
def test_unusual_names_are_the_header_before_and_after_they_are_mapped(kind):
    with pytest.raises(DataError, match=r"it has: Site, .*Remark made\)"):
        contents_of(TABLES[kind], "a.csv")
    assert len(contents_of(TABLES[kind], "a.csv", columns=COLUMNS).episodes) == 3


def test_repeated_names_are_numbered():
    data = "Comment,Comment,Comment 2,Comment\na,b,c,d\n"
    assert contents_of(data, "a.csv").episodes[0].text == "a"
    contents = contents_of(data, "a.csv", columns={"text": "Comment 4"})
    assert contents.episodes[0].text == "d"
    assert contents.warnings[0] == "a.csv: columns that repeat a name were numbered: Comment 3, Comment 4."


def test_skipped_rows_are_told_of():
    contents = contents_of("Customer,Acme\nMade by,Ines\nid,text\n1,One\n2,Two\n", "a.csv")
    assert contents.warnings == ("a.csv: the header is line 3. The 2 rows above it were skipped.",)


def test_a_cell_without_a_column_is_told_of():
    contents = contents_of(TABLES["a remark in the margin"], "a.csv", columns=COLUMNS)
    assert contents.warnings[0] == "a.csv, line 3: a cell in a column that has no name was left out."


@pytest.mark.parametrize("table", ["", "a.csv"])
def test_a_chosen_row_is_the_header(table):
    contents = contents_of("id,text\n\nkey,body\n1,One\n", "a.csv", header_rows={table: 3})
    assert [episode.text for episode in contents.episodes] == ["One"]


@pytest.mark.parametrize(("rows", "words"), [({"": 9}, "nothing in line 9"), ({"b.csv": 1}, "no table 'b.csv'")])
def test_a_chosen_row_that_is_not_there_is_refused(rows, words):
    with pytest.raises(DataError, match=words):
        contents_of("id,text\n1,One\n", "a.csv", header_rows=rows)


def test_a_column_that_is_mapped_twice_fills_both_fields():
    contents = contents_of("Ref,text\nr1,One\n", "a.csv", columns={"id": "Ref", "scope": "Ref"})
    assert (contents.episodes[0].scope, contents.episodes[0].id) == ("r1", "r1")
    assert "mapped more than once, to scope and id" in contents.warnings[0]


@pytest.mark.parametrize(
    "title",
    [
        "Visits,Spring",
        "Visits,Spring,Internal",
        "Visits,,Internal",
        "Customer,Acme,Date,Spring",
        "Visits,,Spring\nDraft",
    ],
)
@pytest.mark.parametrize(
    "table", ["Body,Mood\nOne,calm\nTwo,cross\n", "Site,Body,Mood\nnorth,One,calm\nsouth,Two,cross\n"]
)
def test_a_title_of_several_cells_gives_way_to_a_usual_name(title, table):
    contents = contents_of(f"{title}\n{table}", "a.csv")
    assert [episode.text for episode in contents.episodes] == ["One", "Two"]
    assert "skipped" in contents.warnings[0]


@pytest.mark.parametrize(
    "data",
    [
        "Visits,Spring 2026,Internal\n\n" + HEADER + BODY,
        "Visits,Spring,Internal\nSite,Hours,Mood,Remark made\nnorth,2,calm,One\nsouth,3,cross,Two\n",
        "Visits,Spring 2026,Internal\nSite,Hours,Remark made\nnorth,2,One\nsouth,3,Two\n",
    ],
)
def test_a_title_of_several_cells_gives_way_to_unusual_names(data):
    with pytest.raises(DataError, match=r"it has: Site, .*Remark made\)"):
        contents_of(data, "a.csv")


@pytest.mark.parametrize(
    "body",
    ["\nnorth,Ines,One\nsouth,Omar,Two\n", "north,none,One\nsouth,2,Two\n", "north,Note,It leaks.\nsouth,Omar,Two\n"],
)
def test_a_first_row_of_data_does_not_make_the_header_a_title(body):
    with pytest.raises(DataError, match=r"it has: Site, .*Remark made\)"):
        contents_of(HEADER + body, "a.csv")
