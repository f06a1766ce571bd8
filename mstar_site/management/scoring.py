"""Plans and performs the comparisons of the `evaluate` and `compare` commands."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress

from django.db import transaction

from benchmarks.data import health, sampling
from benchmarks.models import Dataset
from benchmarks.scorers import SCORERS
from evolution.control import comparisons
from evolution.models import Comparison
from mstar_site import wording
from mstar_site.management import cast_flags
from mstar_site.management.command import Result, add_caps, positive
from mstar_site.management.progress import WorkStatus, own_worker, work
from programs.models import Program
from providers.billing.caps import Caps
from providers.environment import cast_from_environment
from workers import jobs
from workers.models import Lane


def add_arguments(parser: argparse.ArgumentParser, cases: int | None) -> None:
    parser.add_argument(
        "--split", choices=sampling.SPLITS, default="static", help="test and all open the sealed cases, and are logged"
    )
    parser.add_argument(
        "--cases", type=positive, default=cases, metavar="N", help=f"at most so many (default: {cases or 'all'})"
    )
    parser.add_argument(
        "--attempts", type=int, default=0, metavar="N", help="tries at each practice case, written back to the memory"
    )
    scorers = ", ".join(SCORERS.names())
    parser.add_argument("--scorer", default="", metavar="S", help=f"one of {scorers} (default: the dataset's own)")
    parser.add_argument("--estimate", action="store_true", help="print what it would cost, and stop")
    cast_flags.add_prompt_flag(parser)
    cast_flags.add_source_flag(parser)
    add_caps(parser)


def plan_from(
    options: argparse.Namespace, programs: Sequence[Program], datasets: Sequence[Dataset]
) -> comparisons.ComparisonPlan:
    cast, caps = cast_from_environment(datasets[0].team), Caps(options.max_cost, options.max_calls)
    cast = cast_flags.with_sources(cast_flags.with_prompt(cast, options.system_prompt), options.source)
    plan = comparisons.ComparisonPlan(
        programs, datasets, cast, options.split, options.cases, caps, options.attempts, scorer=options.scorer
    )
    warn(plan.warnings())
    return plan


def warn(warnings: Sequence[str]) -> None:
    """Print the warnings at once, before anything is spent."""
    sys.stderr.writelines(f"{warning}\n" for warning in warnings)


def estimate(plan: comparisons.ComparisonPlan) -> Result:
    found = plan.estimate()
    data = {"status": "estimated", "estimate": found.to_json(), "warnings": plan.warnings()}
    return Result(wording.estimate_text(found), data)


def perform(plan: comparisons.ComparisonPlan) -> Comparison:
    """Run a comparison. What an outage, a cap or Ctrl-C leaves undone is not measured. What was paid for is stored."""
    with own_worker() as worker:
        with transaction.atomic():
            comparison = comparisons.start(plan)
            lanes = comparisons.lanes_of(comparison)
            for lane in lanes:
                jobs.hold(lane, worker.row)
        with suppress(KeyboardInterrupt):
            work(worker, lanes, lambda: _status(comparison, lanes))
        comparisons.give_up(comparison, "It was interrupted.")
    return Comparison.objects.get(pk=comparison.pk)


def with_seal_history(result: Result, plan: comparisons.ComparisonPlan) -> Result:
    notes = [note for dataset in plan.datasets if plan.split != "static" for note in health.seal_history(dataset)]
    data = result.data | {"warnings": [*plan.warnings(), *result.data.get("warnings", ()), *notes]}
    return Result("\n".join([result.text, *notes]), data, result.status)


def _status(comparison: Comparison, lanes: Sequence[Lane]) -> WorkStatus:
    rows = list(comparison.evaluations.values_list("done", "cases", "finished_at", "account__lane__paused"))
    done, total = sum(row[0] for row in rows), sum(row[1] for row in rows)
    text = ". ".join(filter(None, [f"{done:,} of {total:,} cases", jobs.doing(lanes)]))
    return WorkStatus(all(finished or paused for _, _, finished, paused in rows), text, done / max(total, 1))
