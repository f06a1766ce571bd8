"""Sets up the rehearsals of the `rehearse` and `tune` commands."""

import argparse
import sys
from dataclasses import dataclass, replace
from typing import Self

from benchmarks.data import datasets, language, sampling
from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.benches import bench_for
from benchmarks.evaluation.rehearsals import Rehearsed
from benchmarks.models import Bench, Dataset
from evolution.control import runs
from evolution.models import Run
from evolution.reporting import reports
from evolution.search import estimates
from evolution.search.cases import Cases
from mstar_site import wording
from mstar_site.management import cast_flags
from mstar_site.management.command import Result, add_caps, positive
from mstar_site.management.scoring import warn
from programs.models import Program
from programs.needs import unmet_need
from programs.trial import require_valid
from providers import listing
from providers.billing.caps import Caps, check_caps
from providers.billing.ledger import Charge, open_account
from providers.choices import Cast
from providers.environment import cast_from_environment
from teams.errors import Refused
from teams.models import Team


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", metavar="PROGRAM", help="a file or a stored name")
    parser.add_argument("--dataset", required=True, metavar="D", help="a stored name, a path, or sample")
    parser.add_argument("--cases", type=positive, metavar="N", help="at most so many open cases (default: all)")
    parser.add_argument("--free", action="store_true", help="use stored replies only, and stop where one is missing")
    parser.add_argument("--estimate", action="store_true", help="print what it would cost, and stop")
    cast_flags.add_source_flag(parser)
    add_caps(parser)


@dataclass(frozen=True)
class RehearsalSession:
    """Rehearsals on the same open cases, under one cap."""

    bench: Bench
    cases: list[int]
    charge: Charge

    @classmethod
    def of(cls, team: Team, options: argparse.Namespace) -> Self:
        dataset, named = datasets.find(team, options.dataset), cast_from_environment(team)
        cast = language.with_embedder(Cast(named.agent, embedder=named.embedder), dataset)
        cast = cast_flags.with_sources(cast, options.source)
        caps = Caps(options.max_cost, options.max_calls)
        check_caps(caps, cast.paid)
        warn(listing.warnings([] if options.free else cast.paid))
        # Nothing is scored, so no judge is needed. The model for the answers only settles how much is shown.
        bench = bench_for(dataset, replace(cast, answerer=named.answerer), scorer="token-f1", answered=False)
        account = open_account(team, "Rehearsal", dataset_id=dataset.pk, max_cost=caps.cost, max_calls=caps.calls)
        charge = Charge(account, free=options.free, watcher=_show_progress if sys.stderr.isatty() else None)
        return cls(bench, _open_cases(dataset)[: options.cases], charge)

    def program(self, reference: str) -> Program:
        program = runs.find_program(self.bench.team, reference)
        require_valid(program)
        if need := unmet_need(program.source, builtin_reader=self.bench.agent.builtin):
            raise Refused(f"{program}: {need}")
        return program

    def rehearse(self, source: str) -> Rehearsed:
        return rehearsals.rehearse(source, self.bench, self.cases, self.charge)

    def estimate(self, programs: list[Program], times: int = 1) -> Result:
        """Estimate the cost as a range, since a later rehearsal of a program may replay all its calls, or none."""
        load = estimates.Load(self.bench, self.cases)
        work = sum((load.rehearsal(program.source) for program in programs), estimates.Work())
        found = estimates.Estimate.around(work * 0.5, work * times)
        return Result(wording.estimate_text(found), {"status": "estimated", "estimate": found.to_json()})

    def spent(self) -> tuple[str, dict[str, object]]:
        account = self.charge.account
        account.refresh_from_db()
        return wording.calls_and_cost(account), {"calls": reports.calls_of(account), "cost": reports.cost_of(account)}


def _show_progress(doing: str) -> None:
    print(f"\r{doing:60}\r", end="", file=sys.stderr, flush=True)


def _open_cases(dataset: Dataset) -> list[int]:
    """Return the open cases, less those that will confirm a live run's leader, as findings may be proposed there."""
    going = Run.objects.filter(bench__dataset=dataset).exclude(status__in=[Run.Status.FINISHED, Run.Status.STOPPED])
    confirming = {case for run in going if run.cases for case in Cases.from_json(run.cases).confirm}
    return [case for case in sampling.take(dataset, "static") if case not in confirming]


def in_words(found: Rehearsed) -> str:
    return f"shows {found.shown:.1%} of the evidence of {len(found.shares):,} cases, in {found.chars:,.0f} characters"
