import argparse

from benchmarks import claims
from benchmarks.data import datasets
from benchmarks.models import Evaluation
from evolution.control import runs
from evolution.reporting import reports
from mstar_site import wording
from mstar_site.management import scoring
from mstar_site.management.command import DONE, GATE_FAILED, REFUSED, UNFINISHED, MstarCommand, Result
from programs import catalogue
from programs.trial import vet

EXITS = {"scored": DONE, "invalid": REFUSED, "not_measured": UNFINISHED}


class Command(MstarCommand):
    blank = {"status": None, "score": None, "cases": 0, "measured": 0, "calls": {"sent": 0, "cached": 0}, "error": None}

    def arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("program", metavar="PROGRAM", help="a file, a stored name, or an outside memory")
        parser.add_argument("--dataset", required=True, metavar="D", help="a stored name, a path, or sample")
        scoring.add_arguments(parser, cases=None)
        parser.add_argument("--fail-under", type=float, metavar="X", help="exit with 4 if the score is under X")
        parser.add_argument(
            "--against", metavar="PROGRAM", help="exit with 4 if it is worse than this one, beyond noise"
        )

    def run(self, options: argparse.Namespace) -> Result:
        if options.fail_under is not None and not 0 <= options.fail_under <= 1:
            self.parser.error("--fail-under takes a score from 0 to 1")
        team = self.team
        programs = runs.find_memories(team, [name for name in (options.program, options.against) if name])
        for program in programs:
            if not program.kind and (error := vet(program.source).error):
                return Result(f"{program} is invalid: {error}", {"status": "invalid", "error": error}, REFUSED)
        programs = [catalogue.keep(program) for program in programs]
        plan = scoring.plan_from(options, programs, [datasets.find(team, options.dataset)])
        if options.estimate:
            return scoring.estimate(plan)
        comparison = scoring.perform(plan)
        own, *other = (comparison.evaluations.get(program=program) for program in programs)
        data = reports.evaluation_report(own) | {
            "calls": reports.calls_of(comparison.account),
            "cost": reports.cost_of(comparison.account),
        }
        text = f"{_line(own)}\n{wording.calls_and_cost(comparison.account)}"
        result = scoring.with_seal_history(Result(text, data, EXITS.get(own.status, UNFINISHED)), plan)
        if result.status == DONE and other:
            result = _against(result, own, other[0])
        if result.status == DONE and options.fail_under is not None and own.assured < options.fail_under:
            return _failed(result, f"The score is under {options.fail_under:g}{_with_zeros(own)}.")
        return result


def _line(evaluation: Evaluation) -> str:
    if not evaluation.scored:
        return f"{evaluation}: {evaluation.get_status_display()}. {evaluation.error}"
    interval = f"95% interval {evaluation.low:.3f} to {evaluation.high:.3f}"
    cases = evaluation.tally or f"{evaluation.measured} of {evaluation.cases} cases"
    return (
        f"{evaluation}: {evaluation.score:.3f} ({interval}), {cases}, "
        f"with {evaluation.bench.agent_in_words}. Scorer: {evaluation.bench.scorer_label}. "
        f"{reports.remarks(evaluation)}"
    ).strip()


def _with_zeros(evaluation: Evaluation) -> str:
    return ", with zeros for the lost cases" if evaluation.lost else ""


def _against(result: Result, own: Evaluation, other: Evaluation) -> Result:
    found = own.gain_over(other) if other.scored else None
    if found is None:
        return Result(f"{result.text}\n{_line(other)}", result.data | {"error": _line(other)}, UNFINISHED)
    text = (
        f"{result.text}\nAgainst {other.program}: "
        f"{found.mean:+.3f} (95% interval {found.low:+.3f} to {found.high:+.3f}). {reports.remarks(other)}"
    ).strip()
    against = {
        "program": str(other.program),
        "score": other.score,
        "lost": len(other.lost),
        **(reports.interval_report(found) or {}),
    }
    result = Result(text, result.data | {"against": against})
    if claims.no_worse(other.scores, own.scores):
        return result
    return _failed(result, f"It is worse than {other.program}, beyond noise{_with_zeros(own)}.")


def _failed(result: Result, reason: str) -> Result:
    return Result(f"{result.text}\nFailed: {reason}", result.data | {"gate": reason}, GATE_FAILED)
