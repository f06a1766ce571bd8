import json

import pytest

from benchmarks.scorers import SCORERS
from benchmarks.scorers.beam import rescaled_tau
from formats.records import CaseRecord, Criterion
from mstar_runtime.calls.call_store import NoStore
from mstar_runtime.calls.throttle import Throttle
from mstar_runtime.chat import Message, Reply
from mstar_runtime.door import Door
from mstar_runtime.errors import Unreadable


def score(scorer, expected, answer, *verdicts, category="", rubric=()):
    class Judge:
        identity, max_tokens = "judge", 100
        replies = iter(verdicts)

        def send(self, request):
            return Reply(json.dumps(next(self.replies, verdicts[-1])))

    case = CaseRecord(
        "s", "c", (Message("user", "Q"),), expected, tuple(Criterion(*each) for each in rubric), category=category
    )
    return SCORERS[scorer].score(case, answer, Door(Judge(), NoStore(), Throttle(1)))


@pytest.mark.parametrize(
    ("scorer", "expected", "answer", "category", "value"),
    [
        ("token-f1", "the red fox", "A red, red dog", "", 0.4),
        ("token-f1", "北京大学", "在北京", "", 4 / 7),
        ("token-f1", "Leeds", "", "", 0),
        ("token-f1", "A", "a", "", 1),
        ("exact-match", "The Leeds office.", "leeds office", "", 1),
        ("exact-match", "Leeds", "in Leeds", "", 0),
        ("contains", "Leeds", "It is in Leeds.", "", 1),
        ("contains", "4", "It is 42.", "", 0),
        ("locomo", "painting and running", "paints, runs", "single-hop", 1),
        ("locomo", "red car, blue boat", "blue boat, car", "multi-hop", (2 / 3 + 1) / 2),
        ("locomo", "yes; she likes it", "yes", "open-domain", 1),
        ("locomo", "Not mentioned", "No information available.", "adversarial", 1),
        ("locomo", "Not mentioned", "a cat", "adversarial", 0),
    ],
)
def test_word_scorers(scorer, expected, answer, category, value):
    found = score(scorer, expected, answer, category=category)
    assert found.value == pytest.approx(value)
    assert found.reason.endswith(".")


def test_a_judge_gives_its_reason():
    found = score("judge", "Leeds", "In Leeds", {"reason": "Same city.", "correct": True})
    assert found.value == 1
    assert found.reason == "Same city."


@pytest.mark.parametrize(
    ("met", "value"), [((True, False, False), 7 / 10), ((True, True, True), 4 / 10), ((False, False, True), -6 / 10)]
)
def test_a_rubric_is_the_points_met_over_the_positive_points(met, value):
    verdicts = ({"met": each} for each in met)
    assert score("rubric", "", "reply", *verdicts, rubric=[("a", 7), ("b", 3), ("fault", -6)]).value == pytest.approx(
        value
    )


@pytest.mark.parametrize("verdict", [{"met": "perhaps"}, {"reason": "Hmm."}, {"met": None}, "no JSON"])
def test_an_unreadable_verdict_is_not_a_no(verdict):
    with pytest.raises(Unreadable):
        score("rubric", "", "reply", verdict, rubric=[("a", 1)])


def test_beam_counts_half_marks_and_orders_events():
    assert score("beam", "", "reply", {"grade": 0.5}, {"grade": 1}, rubric=[("a",), ("b",)]).value == 0.75
    ordered = score(
        "beam", "", "x\n\ny\nz", {"matches": [2, 1, 3]}, category="event_ordering", rubric=[("a",), ("b",), ("c",)]
    )
    assert ordered.value == pytest.approx((1 / 3 + 1) / 2)


@pytest.mark.parametrize(
    ("matches", "tau"),
    [([1, 2, 3], 1), ([3, 2, 1], -1), ([1], 2 / 6**0.5), ([0, 1, 2, 3], 0), ([1, 1, 2, 3], 2 / 6)],
)
def test_kendalls_tau_with_absent_and_unmatched_items(matches, tau):
    assert rescaled_tau(3, matches) == pytest.approx((tau + 1) / 2)
