import numpy as np
import pytest

from deployments.sequential import compare
from tests.deployments.simulated import Traffic, canary

SKEWED = Traffic(150, rated=1, skew=1.15, recalls=2_000)


def signs(count, gain, traffic, **options):
    random = np.random.default_rng(0)
    return [canary(traffic, gain, random, **options).sign for _ in range(count)]


@pytest.mark.parametrize("traffic", [SKEWED, Traffic(300, share=0.1, rated=0.3, helpful=0.95, recalls=2_000)])
def test_an_equal_candidate_is_seldom_called_better_or_worse_however_often_people_look(traffic):
    assert sum(map(abs, signs(150, 0, traffic))) / 150 < 0.05


def test_the_same_simulation_catches_an_interval_over_ratings():
    def over_ratings(*sides):
        return compare(*([[rating] for ratings in side for rating in ratings] for side in sides))

    assert signs(20, 0, SKEWED, compare=over_ratings).count(1) >= 2


@pytest.mark.parametrize("gain", [0.25, -0.25])
def test_a_real_difference_is_found(gain):
    assert signs(20, gain, Traffic(600, rated=1, recalls=2_000)) == [np.sign(gain)] * 20


def test_one_busy_scope_decides_nothing():
    even = [[True], [False]] * 15
    assert compare([[True] * 10_000, *even], even) == compare([[True], *even], even)
    assert compare([[True] * 10_000] * 9, [[False] * 10_000] * 500) is None


def test_a_few_busy_scopes_are_judged_by_more_than_their_first_rating():
    found = compare([[False] + [True] * 30] * 20, [[False, True] * 15] * 20)
    assert found.depth > 1
    assert found.sign == 1
