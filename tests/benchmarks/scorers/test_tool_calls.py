import json

import pytest

from benchmarks.scorers import SCORERS
from formats.records import CaseRecord
from mstar_runtime.chat import Message, ToolCall

SCORER = SCORERS["tool-call"]
WANTED = {"place": "Osteria Lume", "seats": 1}
BOOK = {"type": "function", "function": {"name": "book", "parameters": {"properties": {"outside": {"default": False}}}}}


def case(*calls, answer="unused"):
    expected = [{"name": name, "arguments": arguments} for name, arguments in calls]
    return CaseRecord("s", "c", (Message("user", "Book it."),), answer, extra={"tools": [BOOK], "tool_calls": expected})


def made(*calls):
    return [ToolCall("", name, each if isinstance(each, str) else json.dumps(each)) for name, each in calls]


@pytest.mark.parametrize(
    "change", [{}, {"place": " osteria  LUME"}, {"seats": 1.0}, {"seats": "1"}, {"outside": False}, {"note": None}]
)
def test_the_same_call_in_another_spelling_is_right(change):
    assert SCORER.score_calls(case(("book", WANTED)), made(("book", WANTED | change))).value == 1


@pytest.mark.parametrize(
    ("calls", "reason"),
    [
        ([("book", WANTED | {"seats": 2})], 'It called book, but "seats" was 2, not 1.'),
        ([("book", WANTED | {"seats": True})], 'It called book, but "seats" was true, not 1.'),
        ([("book", {"seats": 1})], 'It called book, but it left out "place".'),
        ([("book", WANTED | {"outside": True})], 'It called book, but it added "outside".'),
        ([("book", '{"place": ')], "It called book, but its arguments are not a JSON object."),
        ([("cancel", WANTED)], "It called cancel, where book was expected."),
        ([("book", WANTED)] * 2, "It also called book, which was not expected."),
    ],
)
def test_a_wrong_call_scores_nothing_and_is_explained(calls, reason):
    score = SCORER.score_calls(case(("book", WANTED)), made(*calls))
    assert score.value == 0
    assert score.reason == reason


def test_calls_may_come_in_any_order():
    calls = [("book", WANTED), ("book", WANTED | {"seats": 4})]
    assert SCORER.score_calls(case(*calls), made(*reversed(calls))).value == 1


def test_a_case_that_expects_words_is_scored_on_its_words():
    assert SCORER.score(case(answer="Ghent"), "Ghent", None).value == 1
    assert SCORER.score_calls(case(answer="Ghent"), made(("book", {"place": "Ghent"}))).value == 0


@pytest.mark.parametrize(("code", "number"), [("02134", 2134), ("+4420", 4420), ("1_000", 1000)])
def test_a_code_is_not_the_number_that_it_looks_like(code, number):
    assert SCORER.score_calls(case(("book", {"code": code})), made(("book", {"code": number}))).value == 0
