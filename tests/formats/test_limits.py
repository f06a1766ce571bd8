import gzip
import json

import pytest

from formats import source
from formats.json_shape import is_deeper, is_longer
from formats.records import DataError
from formats.tables import table
from tests.formats.test_tables import zipped
from tests.world import contents_of

ROWS = {
    "a.csv": lambda count: "text\n" + "a\n\n" * (count - 1),
    "a.jsonl": lambda count: '{"text": "a"}\n\n' * count,
    "a.json": lambda count: json.dumps([{"text": "a,", "id": n} for n in range(count)]),
    "columns.json": lambda count: json.dumps({"text": ["a"] * count, "scope": ["b"] * count}),
    "nested.json": lambda count: json.dumps({"episodes": [{"text": "a"}] * count}, indent=1),
}


@pytest.mark.parametrize("data", [gzip.compress(b"a" * 4_000), gzip.compress(b"a" * 100) * 40], ids=["one", "joined"])
def test_gzips_inside_a_zip_count_as_they_unpack(monkeypatch, data):
    monkeypatch.setattr(source, "MAX_TOTAL_BYTES", 10_000)
    assert len(source.files_in([("a.zip", zipped({f"{n}.txt.gz": data for n in range(2)}))])) == 2
    with pytest.raises(DataError, match="Unpacked, the dataset holds more"):
        source.files_in([("a.zip", zipped({f"{n}.txt.gz": data for n in range(3)}))])


@pytest.mark.parametrize("name", ROWS)
def test_too_many_rows_are_refused_before_the_file_is_held(monkeypatch, name):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    assert contents_of(ROWS[name](50), name).episodes
    monkeypatch.delattr(source.File, "read")
    with pytest.raises(DataError, match="more than 50 rows"):
        contents_of(ROWS[name](51), name)


@pytest.mark.parametrize("field", ["text", "answer", "category", "rubric", "evidence"])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"text":', "}")])
def test_json_is_read_to_the_stated_depth_and_no_further(field, opening, closing):
    def nested(depth):
        value = opening * (depth - 2) + "1" + closing * (depth - 2)
        return f'{{"question": "Q", "answer": "A", "{field}": [{{"id": 1, "text": 1}}, {value}]}}'.replace(
            '{"text":', '{"id":1,"text":'
        )

    assert contents_of(nested(source.MAX_DEPTH)).cases
    with pytest.raises(DataError, match="the limit is 800 levels"):
        contents_of(nested(source.MAX_DEPTH + 1))


def test_marks_inside_strings_do_not_count_wherever_a_piece_ends():
    data = json.dumps(['[[,"\\', '\\"{{,,', []]).encode()
    for cut in range(len(data)):
        pieces = [data[:cut], data[cut:]]
        assert [is_deeper(pieces, limit) for limit in (1, 2)] == [True, False]
        assert [is_longer(pieces, 1, limit) for limit in (2, 3)] == [True, False]
