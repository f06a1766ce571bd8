"""Scores written as lists, for the tests of the search's policies. None is a lost case."""

from benchmarks.claims import Scores
from benchmarks.statistics import Mark
from evolution.policies.evidence import Evidence


def scores(values, first=0, scopes=6):
    cases = dict(enumerate(values, first))
    return Scores(
        {case: Mark(case % scopes, value) for case, value in cases.items() if value is not None},
        {case: case % scopes for case, value in cases.items() if value is None},
    )


def evidence(static, fresh=()):
    return Evidence(scores(static), scores(fresh, first=1_000))


def moved(cases, up=0, down=0):
    """From a score of 0.5 on every case."""
    return [1.0] * up + [0.0] * down + [0.5] * (cases - up - down)
