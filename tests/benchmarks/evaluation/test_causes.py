"""The cause that a failure is given."""

import pytest

from benchmarks.causes import Cause
from benchmarks.evaluation.attempts import Attempt
from benchmarks.evaluation.results import Tracer
from benchmarks.evaluation.stream import Answered
from benchmarks.scorers.base import Score
from benchmarks.traces import Trace
from formats.records import CaseRecord, Span
from mstar_runtime.chat import Message
from mstar_runtime.contract import Episode, Outcome, Store
from mstar_runtime.memory import Recall
from tests.benchmarks.evaluation.test_evidence import PARCELS

OWN, *OTHERS = PARCELS


def store(texts, total=0):
    return [Store("attribute", "notes", ("value",), tuple((text,) for text in texts), total or len(texts))]


def failure(stores, shown=OTHERS, beyond=()):
    case = CaseRecord("s", "c", (Message("user", "Where is Order101?"),), "York", evidence=(Span("0", 0, len(OWN)),))
    recall = Recall(None, Outcome("\n".join([*shown, *beyond])), "\n".join(shown))
    tracer = Tracer([Episode(str(number), text) for number, text in enumerate(PARCELS)], (), (), stores, {})
    [result] = tracer.results([Answered(case, recall, Attempt("Leeds", Score(0.0, "Wrong.")))])
    return result


@pytest.mark.parametrize(
    ("held", "shown", "beyond", "cause"),
    [
        (OTHERS, OTHERS, [], Cause.NOT_STORED),
        (PARCELS, OTHERS, [], Cause.NOT_RETRIEVED),
        (PARCELS, OTHERS, [OWN], Cause.CUT),
        (PARCELS, PARCELS, [], Cause.WRONG_ANSWER),
    ],
)
def test_a_templated_record_is_traced_to_where_it_was_lost(held, shown, beyond, cause):
    assert failure(store(held), shown, beyond).cause == cause


@pytest.mark.parametrize(
    ("answer", "shown", "cause"),
    [
        ("Sage Bambino", 2, Cause.NOT_RETRIEVED),
        ("Sage Bambino", 0, Cause.WRONG_ANSWER),
        ("Gaggia", 2, Cause.UNKNOWN),
        ("2", 0, Cause.UNKNOWN),
    ],
)
def test_a_case_with_no_evidence_is_traced_by_any_sentence_with_its_answer(answer, shown, cause):
    said = ["I bought a Sage Bambino today.", "My Sage Bambino leaks a little.", "Please send 2 bags of beans."]
    tracer = Tracer([Episode(str(number), text) for number, text in enumerate(said)], (), (), store(said), {})
    case = CaseRecord("s", "c", (Message("user", "Which machine do I own?"),), answer)
    recall = Recall(None, Outcome(said[shown]), said[shown])
    assert tracer.results([Answered(case, recall, Attempt("No idea", Score(0.0, "Wrong.")))])[0].cause == cause


@pytest.mark.parametrize("stores", [None, store(OTHERS, total=99)], ids=["failed", "cut"])
class TestWithoutAWholeSnapshot:
    def test_the_cause_is_unknown(self, stores):
        assert failure(stores).cause == Cause.UNKNOWN

    def test_the_saved_trace_does_not_say_whether_it_was_stored(self, stores):
        assert Trace.from_json(failure(stores).trace.to_json()).evidence[0].stored is None

    def test_what_read_returned_still_has_its_cause(self, stores):
        assert failure(stores, beyond=[OWN]).cause == Cause.CUT


def test_evidence_in_the_copied_part_of_a_cut_snapshot_was_stored():
    assert failure(store(PARCELS, total=99)).cause == Cause.NOT_RETRIEVED


def test_an_empty_memory_stored_nothing():
    assert failure([]).cause == Cause.NOT_STORED
