"""Scores an answer, and says why."""

from collections.abc import Iterable

from benchmarks.scorers import matching, wording
from benchmarks.scorers.base import Scorer
from benchmarks.scorers.tool_calls import ToolCallMatch
from formats.plugins import Registry
from formats.records import AUTO, CaseRecord, Contents, DataError

SCORERS = Registry[Scorer](
    "scorer",
    {
        AUTO: "benchmarks.scorers.rightness:Auto",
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
_WITH_WORD_RULE = (AUTO, "tool-call")
# A corrected scorer's earlier versions, oldest first. The benches that began with one go on using it.
_EARLIER: dict[str, tuple[Scorer, ...]] = {
    "token-f1": (matching.TokenF1(), wording.TokenF1(spelt_numbers=False)),
    "exact-match": (matching.ExactMatch(), wording.ExactMatch(spelt_numbers=False)),
    "contains": (matching.Contains(), wording.Contains(spelt_numbers=False)),
    "tool-call": (ToolCallMatch(for_words=wording.TokenF1(spelt_numbers=False)),),
}


def newest_version(name: str) -> int:
    return len(_EARLIER.get(name, ())) + 1


def scorer_for(name: str, version: int | None = None) -> Scorer:
    """Return that version of a scorer, or else its newest."""
    return _EARLIER[name][version - 1] if version and version < newest_version(name) else SCORERS[name]


def scorer_label(name: str, version: int | None = None, *, judged: bool = True) -> str:
    """Name a scorer for people, even if its plugin is no longer installed."""
    label = SCORERS[name].label if name in SCORERS.names() else name
    if name == AUTO and not judged:
        return f"{label} (by a word rule)"
    return f"{label} (version {version})" if version and version < newest_version(name) else label


def requires_judge(name: str, case: CaseRecord) -> bool:
    """Say whether the scorer has no way to score this case without a judge."""
    return bool(SCORERS[name].judge_calls(case)) and not (name in _WITH_WORD_RULE and case.answer)


def check_fit(name: str, environment: str, cases: Iterable[CaseRecord]) -> None:
    """Refuse a scorer that cannot score these cases."""
    scorer = SCORERS[name]
    if environment and name != "games-won":
        raise DataError(f"These cases are games, which {name} cannot score. Choose the scorer games-won.")
    if name == "games-won" and not environment:
        raise DataError("These cases are not games, so games-won cannot score them. Choose another, such as auto.")
    rubric_only = (case for case in cases if case.rubric and not (case.answer or scorer.judge_calls(case)))
    if lacking := next(rubric_only, None):
        raise DataError(
            f"The case {lacking.id} of {lacking.scope} has only a rubric, which {scorer.label} cannot "
            "use. Choose the scorer rubric."
        )


def scorable(contents: Contents) -> Contents:
    """Return the contents, or refuse them if their scorer cannot score their cases."""
    check_fit(contents.scorer, contents.environment, contents.cases)
    return contents
