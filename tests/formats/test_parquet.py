import io
from datetime import datetime

import pyarrow
import pyarrow.parquet
import pytest

from formats.records import DataError
from tests.world import contents_of


def stored(**columns):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), saved)
    return contents_of(saved.getvalue(), "a.parquet")


def test_typed_values_are_read_as_they_were_written():
    contents = stored(
        text=["Zoë pays 0.1".encode()],
        time=pyarrow.array([1_772_461_800_000_000_001], pyarrow.timestamp("ns")),
        question=["How much?"],
        answer=pyarrow.array([0.1], pyarrow.float32()),
        evidence=[float("nan")],
    )
    assert (contents.episodes[0].text, contents.episodes[0].time) == ("Zoë pays 0.1", datetime(2026, 3, 2, 14, 30))
    assert (contents.cases[0].answer, contents.warnings) == ("0.1", ())


def test_a_call_does_not_gain_the_arguments_of_other_rows():
    calls = [[{"name": "track", "arguments": {"parcel": "P1"}}], [{"name": "refund", "arguments": {"order": "O2"}}]]
    assert [case.expected_calls for case in stored(question=["A?", "B?"], expected_calls=calls).cases] == calls


def test_a_map_is_an_object():
    answer = pyarrow.array([[("city", "Porto")]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    assert stored(question=["Where?"], answer=answer).cases[0].answer == '{"city": "Porto"}'


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(DataError, match="row 1: the column 'content' holds bytes"):
        stored(content=[b"\x89PNG"])
