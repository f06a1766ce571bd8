"""What a program has scored, as it travels with the program."""

from dataclasses import dataclass
from typing import Annotated

import pydantic

from benchmarks.evaluation import losses
from benchmarks.models import Evaluation
from mstar_runtime.text import clean, shorten
from programs.models import Program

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

    def __str__(self) -> str:
        interval = f"95% interval {self.low:.3f} to {self.high:.3f}"
        return (
            f"{self.score:.3f} {self.scorer} ({interval}) on {self.cases} {self.split} cases of "
            f"{self.dataset}, with {self.agent}" + f"; {self.lost} more lost ({self.why_lost})" * bool(self.lost)
        )


def measured(program: Program) -> list[Evaluation]:
    """The latest of each kind, sealed ones first."""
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
        )
        for e in measured(program)
    ]
