import pytest

from tests.formats.test_tables import zipped
from tests.world import contents_of

NOTES = {
    "1 row names no scope, while others do. The first: a.csv, line 3.": "scope,text\nacme,a\n,b\n",
    "a.csv: 2 columns were left out: Site, Mood.": "Site,text,Mood\nnorth,a,calm\n",
    "2 cells hold a spreadsheet's error, which was read as text. The first: a.csv, line 2, where the answer is #N/A.": (
        "question,answer\nA?,#N/A\nB?,#REF!\nC?,#1\n"
    ),
    "1 row was passed over": "id,text\n1,a\n2,\n",
}


@pytest.mark.parametrize("note", NOTES)
def test_what_may_be_a_mistake_is_told_of(note):
    (warning,) = contents_of(NOTES[note], "a.csv").warnings
    assert warning.startswith(note)


def test_tables_that_leave_out_the_same_columns_share_a_note():
    files = {"a.csv": "text,Mood\na,calm\n", "b.csv": "text,Mood\nb,calm\n", "c.png": "x"}
    assert contents_of(zipped(files), "a.zip").warnings == (
        "1 file of another kind was passed over: c.png.",
        "a.csv and 1 more table: 1 column was left out: Mood.",
    )
