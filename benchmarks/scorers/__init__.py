"""Scores an answer, and says why."""

from benchmarks.plugins import Registry
from benchmarks.scorers.base import Scorer

SCORERS = Registry[Scorer](
    "scorer",
    {
        "token-f1": "benchmarks.scorers.matching:TokenF1",
        "exact-match": "benchmarks.scorers.matching:ExactMatch",
        "contains": "benchmarks.scorers.matching:Contains",
        "judge": "benchmarks.scorers.judged:Judge",
        "rubric": "benchmarks.scorers.judged:Rubric",
        "beam": "benchmarks.scorers.beam:BeamScore",
        "games-won": "benchmarks.scorers.matching:GamesWon",
        "locomo": "benchmarks.scorers.locomo:LocomoF1",
    },
)


def scorer_label(name: str) -> str:
    """A score outlives the plugin that gave it."""
    return SCORERS[name].label if name in SCORERS.names() else name
