"""Losing cases never wins a program a claim that it would lack with zeros there."""

import random

import pytest

from benchmarks.models import Evaluation
from evolution.models import Candidate
from evolution.policies import racing, selection
from evolution.policies.confirmation import Decision, decide
from evolution.policies.final_pick import Entrant, ranking
from evolution.search.pool import best_on_static, member
from tests.evolution.marks import evidence, scores

STATIC, FRESH = 30, 20


def candidate(number, values):
    own = scores(values[:STATIC])
    evaluation = Evaluation(
        values=[[case, *mark] for case, mark in own.marks.items()],
        lost=[[case, scope, "filtered"] for case, scope in own.lost.items()],
        score=max(0, sum(mark.value for mark in own.marks.values()) / max(len(own.marks), 1)),
    )
    return Candidate(pk=number, number=number, evaluation=evaluation)


def known(values):
    return evidence(values[:STATIC], values[STATIC:])


def baseline(rival, ours):
    return best_on_static([candidate(1, rival), candidate(2, ours)]).pk == 2


def parent(method):
    def chosen(rival, ours):
        pool = [member(candidate(1, rival)), member(candidate(2, ours))]
        return sum(selection.choose_parent(pool, method, random.Random(seed)).id == 2 for seed in range(5))

    return chosen


def screening(rival, ours):
    return racing.ahead(scores(rival[:5]), scores(ours[:5]))


def staying_in_a_race(rival, ours):
    return not racing.stops(scores(rival), scores(ours), 2)


def stopping_a_child(rival, ours):
    return racing.stops(scores(ours), scores(rival), 2)


def lead_with_no_confirmation(rival, ours):
    return decide(evidence(rival), evidence(ours), draws=0, cases_left=False) == Decision.LEADS


def a_draw(rival, ours):
    return decide(evidence(rival), evidence(ours), draws=0, cases_left=True) == Decision.DRAW


def confirmation(rival, ours):
    return decide(known(rival), known(ours), draws=1, cases_left=True) == Decision.LEADS


def finalist(rival, ours):
    return ranking([Entrant(1, None, known(rival)), Entrant(2, 1, known(ours))], baseline=1)[0] == 2


def trials():
    """A rival, and a program with losses and with zeros. Half of the time it loses the cases that it fails."""
    rng = random.Random(13)
    for _ in range(300):
        worst = rng.choice([0.0, 0.0, -0.5])  # a rubric can score below zero
        rival, ours = (
            [rng.choice([1.0, rng.random()]) if rng.random() < level else worst for _ in range(STATIC + FRESH)]
            for level in (rng.random(), rng.random())
        )
        rate, cunning = rng.random(), rng.random() < 0.5
        lost = [rng.random() < rate and not (cunning and value > 0) for value in ours]
        rival = [None if rng.random() < 0.05 else value for value in rival]
        yield rival, *([fill if gone else v for v, gone in zip(ours, lost, strict=True)] for fill in (None, 0.0))


CLAIMS = [baseline, screening, staying_in_a_race, stopping_a_child, lead_with_no_confirmation, a_draw, confirmation]


@pytest.mark.parametrize("claim", [*CLAIMS, finalist, *map(parent, ("best", "softmax", "specialists"))])
def test_losing_cases_wins_nothing_that_zeros_would_not(claim):
    results = [(claim(rival, losing), claim(rival, zeroed)) for rival, losing, zeroed in trials()]
    assert [number for number, (losing, zeroed) in enumerate(results) if losing > zeroed] == []
    assert len({losing for losing, _ in results}) > 1
