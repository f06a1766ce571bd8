"""Losing cases never wins a program a claim that it would lack with zeros there."""

import random

import pytest

from benchmarks import claims
from benchmarks.claims import Scores
from benchmarks.statistics import Mark


def contest(seed):
    """A rival, and a claimant twice: with some cases lost, and with zeros there. It loses mostly what it fails."""
    rng = random.Random(seed)
    count, scopes, values = rng.randint(8, 60), rng.choice([1, 3, 12]), rng.choice([(0, 1), (-0.5, 0, 0.3, 1)])
    rival, own = ({case: Mark(case % scopes, rng.choice(values)) for case in range(count)} for _ in range(2))
    lost = {
        case: mark.scope for case, mark in own.items() if rng.random() < (0.05 if mark.value == 1 else seed % 10 / 9)
    }
    rivals_lost = {case: mark.scope for case, mark in rival.items() if rng.random() < seed % 3 / 10}
    kept = {case: mark for case, mark in own.items() if case not in lost}
    zeros = kept | {case: Mark(scope, 0.0) for case, scope in lost.items()}
    rival = {case: mark for case, mark in rival.items() if case not in rivals_lost}
    return Scores(rival, rivals_lost), Scores(kept, lost), Scores(zeros)


def proven(rival, claimant):
    return bool((found := claims.gain(rival, claimant)) and found.sign > 0)


def rival_is_worse(rival, claimant):
    return bool((found := claims.gain(claimant, rival)) and found.sign < 0)


CLAIMS = {
    "a proven gain": proven,
    "a rival proven worse": rival_is_worse,
    "the gate against a rival": claims.no_worse,
    "the gate on a score": lambda rival, claimant: claimant.assured >= 0.4,
    "a rank": lambda rival, claimant: claimant.assured > rival.assured,
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_claim_with_lost_cases_holds_with_zeros_too(claim):
    made = [(rival, zeros) for rival, lossy, zeros in map(contest, range(150)) if CLAIMS[claim](rival, lossy)]
    assert made
    assert [each for each in made if not CLAIMS[claim](*each)] == []


def test_the_contests_include_gains_that_rest_on_the_lost_cases_alone():
    tempting = [
        seed
        for seed, (rival, lossy, zeros) in enumerate(map(contest, range(150)))
        if proven(rival, Scores(lossy.marks)) and not proven(rival, zeros)
    ]
    assert len(tempting) > 10


def test_a_gain_that_survives_the_zeros_is_still_proven():
    rival = Scores({case: Mark(0, float(case < 10)) for case in range(40)})
    assert proven(rival, Scores({case: Mark(0, 1.0) for case in range(38)}, {38: 0, 39: 0}))
