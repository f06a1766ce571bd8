import argparse

from benchmarks.data import datasets
from evolution.control import comparisons, runs
from evolution.reporting import reports
from mstar_site import wording
from mstar_site.management import scoring
from mstar_site.management.command import DONE, UNFINISHED, MstarCommand, Result
from programs import catalogue
from programs.trial import require_valid


class Command(MstarCommand):
    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "programs",
            nargs="*",
            metavar="PROGRAM",
            help="files, stored names or outside memories; all built-in ones if none",
        )
        parser.add_argument("--dataset", required=True, action="append", metavar="D", help="give it again for more")
        scoring.add_arguments(parser, cases=comparisons.DEFAULT_CASES)

    def run(self, options: argparse.Namespace) -> Result:
        team = self.team
        programs = runs.find_memories(team, options.programs or catalogue.builtin_sources())
        for program in programs:
            if not program.pk:
                require_valid(program)
        plan = scoring.plan_from(options, programs, [datasets.find(team, name) for name in options.dataset])
        if options.estimate:
            return scoring.estimate(plan)
        comparison = scoring.perform(plan)
        report, lines = reports.comparison_report(comparison), []
        for dataset, board in comparisons.leaderboards(comparison).items():
            scorer = board[0].evaluation.bench.scorer_label
            lines += [f"{dataset}, with {plan.cast.agent_in_words}. Scorer: {scorer}.", *map(_line, board), ""]
        measured = not report["error"] and any(each["status"] == "scored" for each in report["results"])
        lines.append(wording.calls_and_cost(comparison.account))
        result = Result("\n".join(lines), report, DONE if measured else UNFINISHED)
        return scoring.with_seal_history(result, plan)


def _line(place: comparisons.Place) -> str:
    row = place.evaluation
    if not row.scored:
        return f"  {row.program!s:<23} {row.get_status_display()}: {row.error}"
    recall = "" if row.evidence_recall is None else f"  evidence shown {row.evidence_recall:.0%}"
    limits = "".join(f"  {name}={value:,}" for name, value in row.summary["limits"].items())
    cases = row.tally or f"on {row.measured} cases"
    return (
        f"  {row.program!s:<23} {row.score:.3f} ({row.low:.3f} to {row.high:.3f}) {cases}"
        f"{recall}{limits}  {reports.remarks(row)}"
    ).rstrip()
