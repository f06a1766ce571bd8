import random

import pytest
from scipy.stats import binomtest

from benchmarks.models import Evaluation
from benchmarks.statistics import Mark, detectable_gain, gain, score_of


def paired(differences, scope_of):
    before = {case: Mark(scope_of(case), 0.0) for case in range(len(differences))}
    return gain(before, {case: Mark(scope_of(case), value) for case, value in enumerate(differences)}, random.Random(0))


def test_only_the_mean_of_rubric_scores_is_clipped():
    assert score_of({1: Mark(0, -0.6), 2: Mark(0, 1.0)}, random.Random(0)).mean == pytest.approx(0.2)
    assert score_of({1: Mark(0, -0.6), 2: Mark(0, 0.2)}, random.Random(0)).mean == 0


def test_with_ten_scopes_a_gain_in_one_of_them_is_not_proven():
    assert paired([1.0] * 20 + [0.0] * 180, lambda case: case // 20).sign == 0
    assert paired([1.0, *[0.0] * 9] * 20, lambda case: case // 20).sign == 1


def test_a_few_cases_prove_nothing():
    assert [paired([1.0] * count, lambda case: case).sign for count in (1, 5, 8)] == [0, 0, 1]


@pytest.mark.parametrize("scopes", [1, 2, 10])
@pytest.mark.parametrize("right", [0, 1, 10, 19, 20])
def test_a_score_is_no_surer_than_wilsons_interval(right, scopes):
    """With 10 right in 2 scopes, each scope is unanimous."""
    found = score_of({case: Mark(case * scopes // 20, float(case < right)) for case in range(20)}, random.Random(0))
    low, high = binomtest(right, 20).proportion_ci(method="wilson")
    assert 0 <= found.low <= low + 1e-9
    assert high - 1e-9 <= found.high <= 1
    if right in (0, 20):
        assert (found.low, found.high) == pytest.approx((low, high))


@pytest.mark.parametrize(("right", "cases", "scopes"), [(2, 5, 1), (2, 5, 5), (1, 2, 1), (1, 1, 1), (2, 10, 10)])
def test_a_few_cases_get_wilsons_interval(right, cases, scopes):
    found = score_of({case: Mark(case % scopes, float(case < right)) for case in range(cases)}, random.Random(0))
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(right, cases).proportion_ci(method="wilson")))


@pytest.mark.parametrize(
    ("difference", "ends"), [(1.0, (0.678, 1)), (0.0, (-0.161, 0.161)), (0.5, (0.258, 0.581)), (-1.0, (-1, -0.678))]
)
def test_a_gain_that_is_the_same_on_every_case_is_still_uncertain(difference, ends):
    found = paired([difference] * 20, lambda case: case % 2)
    assert (found.low, found.high) == pytest.approx(ends, abs=0.001)


@pytest.mark.parametrize("cases", [12, 40, 150])
def test_the_gain_that_the_form_names_is_mostly_proven_on_right_or_wrong_cases(cases):
    rng, size = random.Random(0), detectable_gain(cases, 1)
    tests = (rng.choices([1.0, -1.0, 0.0], [size + 0.05, 0.05, 0.9 - size], k=cases) for _ in range(150))
    assert sum(paired(test, lambda case: 0).sign > 0 for test in tests) > 0.7 * 150


def test_an_evaluation_does_not_differ_from_itself():
    first, second = (Evaluation(pk=pk, values=[[case, 0, 1.0] for case in range(20)]) for pk in (1, 2))
    assert first.gain_over(first).high == 0 < first.gain_over(second).high
