import random

import pytest

from benchmarks.statistics import Mark, gain, score_of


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
