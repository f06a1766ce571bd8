"""What a program has scored and with which models, here or in the Mstar that its bundle came from."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

import pydantic

from benchmarks.evaluation import losses
from benchmarks.models import Dataset, Evaluation
from mstar_runtime.analysis import may_ask, sources_asked
from mstar_runtime.chat import BUILTIN_INT8
from mstar_runtime.serving.scored import ScoredWith
from mstar_runtime.text import clean, shorten
from programs.models import Program
from providers.models import BUILTIN_READER, ModelChoice

Short = Annotated[str, pydantic.Field(max_length=200), pydantic.AfterValidator(clean)]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]


@dataclass(frozen=True)
class ReportedScore:
    dataset: Short
    split: Short
    agent: Short
    scorer: Short
    score: Fraction
    low: Fraction
    high: Fraction
    cases: int
    lost: int = 0
    why_lost: Short = ""
    # A search chose the program on these cases, so the score flatters it. An older snapshot does not say.
    searched_on: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        interval = f"95% interval {self.low:.3f} to {self.high:.3f}"
        cases = f"{self.cases} {self.split} cases of {self.dataset}{' (searched on)' if self.searched_on else ''}"
        lost = f"; {self.lost} more lost ({self.why_lost})" if self.lost else ""
        return f"{self.score:.3f} {self.scorer} ({interval}) on {cases}, with {self.agent}{lost}"


def measured(program: Program) -> list[Evaluation]:
    """Return the program's latest evaluation of each kind, sealed ones first."""
    scored = program.evaluations.filter(status=Evaluation.Status.SCORED, purpose__in=["static", "test", "standalone"])
    rows = scored.select_related("bench__dataset", "bench__agent", "bench__judge").defer("values").order_by("pk")
    return sorted({(e.bench_id, e.sealed, e.cases): e for e in rows}.values(), key=lambda e: (not e.sealed, -e.pk))


def scores_of(program: Program) -> list[ReportedScore]:
    return [
        ReportedScore(
            str(e.bench.dataset),
            "sealed" if e.sealed and not e.seen else "open",
            shorten(e.bench.agent_in_words, 190),
            e.bench.scorer_label,
            e.score or 0,
            e.low or 0,
            e.high or 0,
            e.measured,
            len(e.lost),
            shorten(losses.why(e), 190),
            e.purpose == "static",
        )
        for e in measured(program)
    ]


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
    """Return the rows of `Program.reported`, with the models on the first."""
    rows = [asdict(score) for score in scores]
    if rows and models:
        rows[0]["models"] = asdict(models)
    return rows


def _has_own_clocks(dataset: Dataset) -> bool:
    zoned_episodes = dataset.scopes.filter(episodes__utc_offset__isnull=False)
    return dataset.cases.filter(utc_offset__isnull=False).exists() or zoned_episodes.exists()
