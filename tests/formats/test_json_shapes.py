import json

import pytest

from formats.records import DataError
from tests.world import contents_of

RECORDS = [{"scope": "x", "text": "One"}, {"scope": "y", "text": "Two"}]
SHAPES = {
    "lists": {"scope": ["x", "y"], "text": ["One", "Two"]},
    "columns": {"scope": {"0": "x", "1": "y"}, "text": {"0": "One", "1": "Two"}},
    "index": dict(enumerate(RECORDS)),
    "split": {"columns": ["scope", "text"], "index": [0, 1], "data": [["x", "One"], ["y", "Two"]]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_table_in_another_shape_has_the_same_rows(shape):
    assert contents_of(json.dumps(SHAPES[shape]), "a.json").episodes == contents_of(RECORDS).episodes


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(DataError, match="text has 3, scope has 2"):
        contents_of('{"text": ["One", "Two", "Three"], "scope": ["x", "y"]}', "a.json")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "record", [{"text": ["One", "Two"], "tags": []}, {"question": ["Where?"], "answers": ["Oslo", "Norway"]}]
)
def test_one_record_may_have_lists_of_different_lengths(record, name):
    alone, listed = contents_of(json.dumps(record), name), contents_of(json.dumps([record]), "a.json")
    assert (alone.episodes, alone.cases) == (listed.episodes, listed.cases)
    assert "was read as one record" in alone.warnings[0]


@pytest.mark.parametrize("answers", [["Oslo", "Norway"], {"text": ["Oslo", "Norway"], "answer_start": [0, 6]}])
def test_several_answers_stay_apart(answers):
    cases = contents_of([{"question": "Who?", "answer": "Ines"}, {"question": "Where?", "answers": answers}]).cases
    assert cases[1].answers == ("Oslo", "Norway")


def test_a_chat_log_keeps_calls_results_and_names():
    call = {"id": "1", "function": {"name": "order", "arguments": '{"tea": "Assam"}'}}
    log = [
        {"role": "user", "name": "Ines", "content": "The usual."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Due Friday"},
    ]
    assert contents_of([{"messages": log}]).episodes[0].text == (
        'Ines (user): The usual.\nassistant: [calls order {"tea": "Assam"}]\norder (tool): Due Friday'
    )
