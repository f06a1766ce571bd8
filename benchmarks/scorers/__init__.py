"""Scores an answer, and says why."""

from benchmarks.plugins import Registry
from benchmarks.scorers.base import Scorer

SCORERS = Registry[Scorer](
    "scorer",
    {
        "token-f1": "benchmarks.scorers.matching:TokenF1",
        "exact-match": "benchmarks.scorers.matching:ExactMatch",
        "contains": "benchmarks.scorers.matching:Contains",
        "locomo": "benchmarks.scorers.locomo:LocomoF1",
    },
)
