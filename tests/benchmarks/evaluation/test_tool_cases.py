"""Cases with tools, from a file to the endpoint and back to a page."""

import json
from dataclasses import replace

import pytest
from django.utils.html import escape

from benchmarks.data import curation, datasets
from benchmarks.data.digest import digest_of
from evolution.control import reviews
from formats.records import DataError
from providers.choices import Cast, builtin_reader
from teams.errors import Refused
from tests.scripted.models import LEAN
from tests.scripted.server import only_responses, refuses
from tests.world import contents_of

pytestmark = pytest.mark.database

SCHEMA = {"type": "object", "properties": {"place": {"type": "string"}}}
BOOK = {"name": "book", "description": "Books a table.", "parameters": SCHEMA}
CALL = {"name": "book", "arguments": {"place": "Lume"}}
WRITTEN = '[calls book {"place": "Lume"}]'
EPISODE = {"id": "e", "text": "Her usual table is at Lume."}
CASE = {"question": "Book my usual table.", "tools": [BOOK], "tool_calls": [CALL]}
ASKED = {"role": "user", "content": "Where is my parcel?"}
HISTORIES = {
    "openai": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": {"name": "track"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "Ghent"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "track", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Ghent"}]},
    ],
    "responses": [
        {"type": "function_call", "call_id": "c", "name": "track", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "Ghent"},
    ],
}


@pytest.mark.parametrize(
    "spelling",
    [
        {"tools": [{"type": "function", "function": BOOK}]},
        {"tools": json.dumps([{"name": "book", "description": "Books a table.", "input_schema": SCHEMA}])},
        {"tool_calls": [{"id": "c", "function": {"name": "book", "arguments": '{"place": "Lume"}'}}]},
        {"tool_calls": None, "expected_tool_call": CALL},
        {"tool_calls": None, "answer": CALL},
    ],
)
def test_each_spelling_gives_the_same_dataset(spelling):
    assert digest_of(contents_of([EPISODE, CASE | spelling])) == digest_of(contents_of([EPISODE, CASE]))


def test_a_column_of_other_tools_is_left_out():
    plain = {"question": "With what?", "answer": "A saw"}
    contents = contents_of([EPISODE, plain | {"tools": "hammer, saw"}])
    assert digest_of(contents) == digest_of(contents_of([EPISODE, plain]))
    assert "left out: tools" in contents.warnings[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tool_calls": [{"name": "cancel"}]}, "cancel, which is not among its tools"),
        ({"tool_calls": [{"name": "book", "arguments": "{oops"}]}, "arguments of book must be a JSON object"),
        ({"tools": [{"description": "No name."}]}, 'each tool needs a "name"'),
        ({"tools": [BOOK, BOOK]}, "two tools are named book"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(change, cause):
    with pytest.raises(DataError, match=f"line 2.*{cause}"):
        contents_of([EPISODE, CASE | change])


@pytest.mark.parametrize("fault", [None, only_responses], ids=["chat", "responses"])
def test_a_history_is_sent_with_its_calls_and_may_end_with_a_result(world, fault):
    world.server.fault = fault or world.server.fault
    world.script.answer = lambda call: call.results[0]
    ends = ([], [{"role": "assistant", "content": "Found."}, {"role": "user", "content": "Where?"}])
    cases = [{"messages": [ASKED, *history, *end], "answer": "Ghent"} for history in HISTORIES.values() for end in ends]
    evaluation = world.evaluate(LEAN, world.dataset([EPISODE, *cases]))
    assert evaluation.measured == 6
    assert evaluation.score == 1
    assert {each.case.question for each in evaluation.results.all()} == {"Where is my parcel?", "Where?"}
    assert "[calls track {}]" in world.client().get(evaluation.results.first().get_absolute_url()).text


def test_a_stored_case_is_read_back_as_it_was_loaded(world):
    dataset = world.dataset([EPISODE, {"messages": [ASKED, *HISTORIES["openai"]], "tools": [BOOK], "tool_calls": CALL}])
    [case] = datasets.contents_of(dataset).cases
    assert [message.role for message in case.conversation] == ["user", "assistant", "tool"]
    assert case.expected_calls == [CALL]


@pytest.mark.parametrize(("reply", "score"), [([("book", {"place": "Lume"})], 1), (WRITTEN, 0)])
def test_only_a_real_call_scores(world, reply, score):
    world.script.answer = lambda call: reply
    evaluation = world.evaluate(LEAN, world.dataset([EPISODE, CASE]))
    assert evaluation.bench.scorer == "tool-call"
    assert world.server.calls[-1].body["tools"] == [{"type": "function", "function": BOOK}]
    assert evaluation.score == score
    assert escape(WRITTEN) in world.client().get(evaluation.results.get().get_absolute_url()).text


def test_a_brief_shows_the_call_that_was_made(world):
    world.script.answer = lambda call: [("book", {"place": "Elsewhere"})]
    cases = [CASE | {"question": f"Book table {number}."} for number in range(10)]
    run = world.evolve(world.dataset([EPISODE, *cases]), seeds=[world.program(LEAN)], external=True)
    brief = reviews.brief_text(run)
    assert '[calls book {"place": "Elsewhere"}]' in brief
    assert WRITTEN in brief
    assert "these tools: book." in brief


def test_the_built_in_reader_is_refused(world):
    with pytest.raises(Refused, match="the built-in reader cannot call tools"):
        world.evaluate(LEAN, world.dataset([EPISODE, CASE]), cast=Cast(builtin_reader(world.team)))


def test_an_endpoint_without_tools_gives_no_score(world):
    world.server.fault = refuses("tools")
    evaluation = world.evaluate(LEAN, world.dataset([EPISODE, CASE]))
    assert evaluation.status == "not_measured"
    assert "tools" in evaluation.error


def test_correcting_the_answer_corrects_the_expected_call(world):
    dataset = world.dataset([EPISODE, CASE | {"split": "train"}, CASE | {"question": "Again.", "split": "test"}])
    case = dataset.open_cases.get()
    newer = curation.change(case, replace(case.record, answer='[calls book {"place": "Faro"}]'), world.owner)
    assert newer.open_cases.get().record.expected_calls == [{"name": "book", "arguments": {"place": "Faro"}}]
