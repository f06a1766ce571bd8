"""The models and limits that a program was scored with, here or in the Mstar that its bundle came from."""

from dataclasses import asdict
from typing import Any

from benchmarks.models import Dataset
from evolution.library.scores import ReportedScore, measured
from mstar_runtime.analysis import may_ask, sources_asked
from mstar_runtime.chat import BUILTIN_INT8
from mstar_runtime.serving.scored import ScoredWith
from programs.models import Program
from providers.models import BUILTIN_READER, ModelChoice


def models_of(program: Program) -> ScoredWith | None:
    """Return the models of its first score. One that was measured here comes before one that was reported."""
    if program.pk and (evaluations := measured(program)):
        bench = evaluations[0].bench
        agent = None if bench.agent.builtin else bench.agent.name
        embedder = bench.embedder.name if bench.embedder else None
        clocks, answerer = _has_own_clocks(bench.dataset), bench.answerer.name if bench.answerer else None
        sources = None
        if sources_asked(program.source):
            sources = [each.name for each in bench.sources if may_ask(program.source, each.name)]
        return ScoredWith(
            agent, bench.agent.options, embedder, bench.limits, clocks, answerer, bench.system_prompt, sources
        )
    if not program.reported:
        return None
    if "models" in (first := program.reported[0]):
        return ScoredWith(**first["models"])
    reader = str(ModelChoice(name=BUILTIN_READER))  # a bundle of format 1 names only the agent
    return ScoredWith(None if first["agent"] == reader else first["agent"], embedder=BUILTIN_INT8)


def reported_scores(program: Program) -> list[ReportedScore]:
    return [ReportedScore(**{key: each[key] for key in each.keys() - {"models"}}) for each in program.reported]


def as_reported(scores: tuple[ReportedScore, ...], models: ScoredWith | None) -> list[dict[str, Any]]:
    """For `Program.reported`. The models are those of the first score."""
    rows = [asdict(score) for score in scores]
    if rows and models:
        rows[0]["models"] = asdict(models)
    return rows


def _has_own_clocks(dataset: Dataset) -> bool:
    zoned_episodes = dataset.scopes.filter(episodes__utc_offset__isnull=False)
    return dataset.cases.filter(utc_offset__isnull=False).exists() or zoned_episodes.exists()
