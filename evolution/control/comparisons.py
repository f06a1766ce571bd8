"""Starts, resumes and ranks a comparison: several programs on the same cases of one dataset or more."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from django.db import transaction

from baselines import references
from benchmarks.data import language, sampling
from benchmarks.evaluation import evaluations
from benchmarks.evaluation.benches import bench_for
from benchmarks.models import Bench, Dataset, Evaluation
from benchmarks.statistics import Interval
from evolution.models import Comparison
from evolution.search import estimates
from mstar_runtime.text import clean
from programs import catalogue
from programs.models import Program
from providers import listing
from providers.billing.caps import Caps, check_caps, monthly_warnings
from providers.billing.ledger import open_account
from providers.choices import Cast
from teams import audit
from teams.errors import Refused
from teams.models import User
from workers import jobs
from workers.models import Lane

DEFAULT_CASES = 120


@dataclass(frozen=True)
class ComparisonPlan:
    programs: Sequence[Program]
    datasets: Sequence[Dataset]
    cast: Cast
    split: str = "static"
    cases: int | None = DEFAULT_CASES
    caps: Caps = field(default_factory=Caps)
    attempts: int = 0
    name: str = ""
    scorer: str = ""  # empty is each dataset's own

    def benches(self) -> list[tuple[Bench, list[int]]]:
        if not self.programs or not self.datasets:
            raise Refused("Choose at least one program and one dataset.")
        if self.split not in sampling.SPLITS:
            raise Refused(f"The split must be one of {', '.join(sampling.SPLITS)}, not {self.split!r}.")
        if self.cases is not None and self.cases < 1:
            raise Refused(f"The cases must be 1 or more, not {self.cases}.")
        if not 0 <= self.attempts <= 10:
            raise Refused(f"The attempts must lie between 0 and 10, not {self.attempts}.")
        datasets = dict.fromkeys(self.datasets)
        return [
            (
                bench_for(d, language.with_embedder(self.cast, d), scorer=self.scorer, attempts=self.attempts),
                sampling.take(d, self.split, self.cases),
            )
            for d in datasets
        ]

    def estimate(self) -> estimates.Estimate:
        loads = [estimates.Load(bench, cases) for bench, cases in self.benches()]
        usable = [p for p in self.programs if not references.unmet_need(p, builtin_reader=self.cast.agent.builtin)]
        return estimates.for_programs([(load, program) for load in loads for program in usable])

    def warnings(self) -> list[str]:
        left_out = [
            f"{program} will not be measured: {need}"
            for program in self.programs
            if program.kind and (need := references.unmet_need(program, builtin_reader=self.cast.agent.builtin))
        ]
        paid = replace(self.cast, reflector=None).paid
        monthly = monthly_warnings(self.cast.agent.team_id, paid, lambda: self.estimate().least)
        return [*listing.warnings(paid), *monthly, *left_out]


@transaction.atomic
def start(plan: ComparisonPlan, by: User | None = None) -> Comparison:
    """Start a comparison. Each dataset has its own lane under the one cap, so deleting it deletes only its text."""
    for program in plan.programs:
        references.require_may_score(program, by)
    benches, team = plan.benches(), plan.datasets[0].team
    check_caps(plan.caps, replace(plan.cast, reflector=None).paid)
    programs = list(dict.fromkeys(catalogue.keep(program) for program in plan.programs))
    what = str(programs[0]) if len(programs) == 1 else f"{len(programs)} programs"
    name = clean(plan.name).strip() or f"{what} on {', '.join(str(bench.dataset) for bench, _ in benches)}"
    account = open_account(team, "Comparison", max_cost=plan.caps.cost, max_calls=plan.caps.calls)
    comparison = Comparison.objects.create(team=team, name=name[:200], author=by, split=plan.split, account=account)
    for bench, cases in benches:
        own = open_account(team, f"Comparison {comparison.pk}", dataset_id=bench.dataset_id, parent=account)
        begun = [evaluations.begin(program, bench, cases, own, "standalone") for program in programs]
        comparison.evaluations.add(*begun)
        if begun[0].sealed:
            sampling.open_test(bench.dataset, f"The evaluation of {what}", by, cases)
    audit.record(team, by, f"started the comparison {comparison}")
    return comparison


def lanes_of(comparison: Comparison) -> list[Lane]:
    return list(Lane.objects.filter(account__parent=comparison.account).order_by("pk"))


@transaction.atomic
def resume(comparison: Comparison, caps: Caps) -> None:
    benches = Bench.objects.filter(pk__in=comparison.evaluations.values("bench"))
    check_caps(caps, [model for bench in benches for model in bench.cast.paid])
    comparison.account.max_cost, comparison.account.max_calls = caps.cost, caps.calls
    comparison.account.save(update_fields=["max_cost", "max_calls"])
    for lane in lanes_of(comparison):
        jobs.resume(lane)


@transaction.atomic
def give_up(comparison: Comparison, reason: str) -> None:
    for lane in lanes_of(comparison):
        Lane.lock(lane.pk)
        for evaluation in comparison.evaluations.filter(account__lane=lane):
            evaluations.give_up(evaluation, lane.reason or reason)


@dataclass(frozen=True)
class Place:
    evaluation: Evaluation
    behind: Interval | None  # against the best, on the same cases; None for the best itself


def leaderboards(comparison: Comparison) -> dict[Dataset, list[Place]]:
    related = ("program", "bench__dataset", "bench__agent", "bench__judge")
    rows = list(comparison.evaluations.select_related(*related).order_by("pk"))
    boards = {}
    for dataset in dict.fromkeys(row.bench.dataset for row in rows):
        ranked = sorted((r for r in rows if r.bench.dataset == dataset), key=lambda r: (not r.scored, -r.assured))
        best = ranked[0]
        boards[dataset] = [Place(r, r.gain_over(best) if r.scored and r != best else None) for r in ranked]
    return boards
