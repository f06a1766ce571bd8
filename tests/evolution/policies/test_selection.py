"""How likely each program is to breed next."""

import math
import random
from statistics import fmean

import pytest

from evolution.policies.selection import Member, choose_parent, outclassed, softmax_weights, specialist_weights
from tests.evolution.marks import scores


def pool_of(*programs, children=()):
    counts = dict(enumerate(children))
    return [
        Member(n, n, fmean(value for value in values if value is not None), scores(values).marks, counts.get(n, 0))
        for n, values in enumerate(programs)
    ]


def drawn(pool, method):
    draw = random.Random(0)
    return [choose_parent(pool, method, draw).id for _ in range(300)]


def test_softmax_falls_by_e_for_each_step_of_the_papers_temperature():
    assert softmax_weights(pool_of([0.8], [0.65], [0.5])) == pytest.approx([1, math.exp(-1), math.exp(-2)])


@pytest.mark.parametrize(
    ("programs", "weights"),
    [
        pytest.param([[0.6, 0.6, 0.3], [0.5, 0.5, 0.5]], [2, 1], id="one for each case won"),
        pytest.param([[1, 1, 0], [1, 0, 1], [0, 1, 1]], [1, 1, 1], id="a tie shares its case"),
        pytest.param([[1, 0, 1, 0], [0, 1, 1, 0]], [1, 1], id="a case on which all tie counts for none"),
        pytest.param([[1, 0], [0, 1], [0.5, 0.5]], [1, 1, 0], id="best nowhere"),
        pytest.param([[1, 0, 0.5], [0, 1, None]], [1, 1], id="a case that the rival lost is not won"),
        pytest.param([[0.5, 0.5], [0.5, 0.5]], [1, 1], id="with no winner the score decides"),
        pytest.param([[1, 0.3], [0.5, 0.5]], [1, math.exp(-1)], id="a lower mean discounts its wins"),
    ],
)
def test_a_specialists_weight(programs, weights):
    assert specialist_weights(pool_of(*programs)) == pytest.approx(weights)


def test_three_children_halve_a_specialists_weight():
    assert specialist_weights(pool_of([1, 0], [0, 1], children=[3])) == pytest.approx([0.5, 1])


@pytest.mark.parametrize(
    ("later", "expected"), [([0] * 9 + [1] * 2 + [0] * 9, True), ([0] * 11 + [1] * 9, False), ([1] * 20, False)]
)
def test_a_child_is_outclassed_only_when_behind_by_more_than_noise(later, expected):
    pool = pool_of([1] * 10 + [0] * 10, later)
    assert outclassed(pool[1], pool) == expected


def test_no_program_is_outclassed_by_a_later_one():
    pool = pool_of([0] * 10, [1] * 10)
    assert not outclassed(pool[0], pool)


def test_an_outclassed_child_is_never_drawn_though_it_wins_some_cases():
    assert set(drawn(pool_of([1] * 8 + [0] * 92, [0] * 8 + [1] * 3 + [0] * 89), "specialists")) == {0}


@pytest.mark.parametrize(("method", "share"), [("specialists", 0.8), ("softmax", 0.5), ("best", 1), ("line", 0)])
def test_draws_follow_the_weights(method, share):
    pool = pool_of([0.625] * 4 + [0], [0.5] * 5)
    assert drawn(pool, method).count(0) / 300 == pytest.approx(share, abs=0.08)
