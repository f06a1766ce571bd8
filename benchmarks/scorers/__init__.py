"""Scores an answer, and says why."""

from benchmarks.plugins import Registry
from benchmarks.scorers import matching
from benchmarks.scorers.base import Scorer

SCORERS = Registry[Scorer](
    "scorer",
    {
        "token-f1": "benchmarks.scorers.wording:TokenF1",
        "exact-match": "benchmarks.scorers.wording:ExactMatch",
        "contains": "benchmarks.scorers.wording:Contains",
        "judge": "benchmarks.scorers.judged:Judge",
        "rubric": "benchmarks.scorers.judged:Rubric",
        "beam": "benchmarks.scorers.beam:BeamScore",
        "tool-call": "benchmarks.scorers.tool_calls:ToolCallMatch",
        "games-won": "benchmarks.scorers.matching:GamesWon",
        "locomo": "benchmarks.scorers.locomo:LocomoF1",
        "longmemeval": "benchmarks.scorers.longmemeval:LongMemEvalJudge",
    },
)
# A corrected scorer's earlier versions, oldest first. The benches that began with one go on using it.
_EARLIER: dict[str, tuple[Scorer, ...]] = {
    "token-f1": (matching.TokenF1(),),
    "exact-match": (matching.ExactMatch(),),
    "contains": (matching.Contains(),),
}


def newest_version(name: str) -> int:
    return len(_EARLIER.get(name, ())) + 1


def scorer_for(name: str, version: int | None = None) -> Scorer:
    """No version means the newest."""
    return _EARLIER[name][version - 1] if version and version < newest_version(name) else SCORERS[name]


def scorer_label(name: str, version: int | None = None) -> str:
    """A score outlives the plugin that gave it."""
    label = SCORERS[name].label if name in SCORERS.names() else name
    return f"{label} (version {version})" if version and version < newest_version(name) else label
