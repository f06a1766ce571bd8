import pytest

from formats.records import DataError
from tests.world import contents_of


def case_of(*assertions):
    headers = ["__expected"] if len(assertions) == 1 else [f"__expected{n}" for n, _ in enumerate(assertions, 1)]
    return contents_of([{"question": "Where?", **dict(zip(headers, assertions, strict=True))}]).cases[0]


@pytest.mark.parametrize(
    ("assertions", "answers", "rubric"),
    [
        (["icontains: Porto"], ["Porto"], []),
        (["similar(0.8):In Porto"], ["In Porto"], []),
        (['contains-any:Porto, "Oporto, Portugal"'], ["Porto", "Oporto, Portugal"], []),
        (["contains-all:Porto,Braga"], ["Porto, Braga"], []),
        (["", "contains:Porto", "icontains:Braga"], ["Porto, Braga"], []),
        (["llm-rubric:Is brief", "contains-any:Porto,Oporto"], [], ["Is brief", "Says Porto or Oporto"]),
        (["python"], ["python"], []),
        (["gate: 4"], ["gate: 4"], []),
    ],
)
def test_assertions_become_answers_or_a_rubric(assertions, answers, rubric):
    case = case_of(*assertions)
    assert (list(case.answers), [criterion.text for criterion in case.rubric]) == (answers, rubric)


@pytest.mark.parametrize("assertion", ["not-contains:Porto", "regex:P.*o", "is-json", "equals:{{city}}"])
def test_other_assertions_are_refused_by_name(assertion):
    with pytest.raises(DataError, match=f"1: promptfoo.*'{assertion.partition(':')[0]}'"):
        case_of(assertion)


def test_under_another_header_only_a_plain_assertion_is_one():
    cases = contents_of("question,answer\nWhere?,icontains:Porto\nWhat is on the label?,contains: nuts", "a.csv").cases
    assert [case.answer for case in cases] == ["Porto", "contains: nuts"]
