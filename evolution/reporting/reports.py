"""Runs and evaluations as JSON, for the commands and the API."""

from dataclasses import asdict
from typing import Any

from benchmarks.evaluation import losses, summary
from benchmarks.models import Bench, CaseResult, Evaluation
from benchmarks.statistics import Interval
from evolution.control import comparisons
from evolution.models import Candidate, Comparison, FinalTest, Run
from evolution.reporting import failures_fixed
from evolution.search import budgets, verdicts
from mstar_runtime.text import counted
from providers.models import Account

Json = dict[str, Any]


def run_report(run: Run) -> Json:
    related = ("program", "evaluation", "parent__program", "parent__evaluation")
    candidates = run.candidates.select_related(*related).order_by("number", "pk")
    verdict = run.verdict
    return {
        "run": run.pk,
        "name": run.name,
        "status": run.status,
        "dataset": str(run.bench.dataset),
        "scorer": run.test_bench.scorer,
        **_agent(run.bench),
        "reflector": run.reflector_name,
        "best": str(run.leader) if run.leader else None,
        "baseline": str(run.baseline) if run.baseline else None,
        "against": str(run.against) if run.against else None,
        "programs": [_candidate(candidate) for candidate in candidates],
        "test": verdict and _test(verdict),
        "earlier_tests": [_test(test) for test in run.tests.filter(concluded=True).order_by("pk") if test != verdict],
        "calls": calls_of(run.account),
        "cost": cost_of(run.account),
        "ending": run.ending or None,
        "error": run.lane.reason if run.status == Run.Status.PAUSED or (run.retrying and run.lane.paused) else None,
        "pause": run.lane.pause_kind or None,
    }


def _agent(bench: Bench) -> Json:
    answerer = str(bench.answerer) if bench.answerer else None
    own = {"answerer": answerer, "system_prompt": bench.system_prompt or None}
    return {"agent": str(bench.agent), **own, "sources": [source.name for source in bench.sources]}


def evaluation_report(evaluation: Evaluation) -> Json:
    interval = evaluation.interval if evaluation.scored else None
    return {
        "evaluation": evaluation.pk,
        "program": str(evaluation.program),
        "dataset": str(evaluation.bench.dataset),
        **_agent(evaluation.bench),
        "scorer": evaluation.bench.scorer,
        "scorer_version": evaluation.bench.scorer_version,
        "status": evaluation.status,
        "score": interval and interval.mean,
        "low": interval and interval.low,
        "high": interval and interval.high,
        "cases": evaluation.cases,
        "measured": evaluation.measured,
        "right": evaluation.right,
        **_losses(evaluation),
        "seen": evaluation.seen,
        "limits": evaluation.summary.get("limits", {}),
        "evidence_recall": evaluation.evidence_recall,
        "write": evaluation.write_cost,
        "read": evaluation.read_cost,
        "serving": evaluation.serving_costs,
        "recall_chars": evaluation.recall_chars,
        "error": evaluation.error or None,
    }


def remarks(evaluation: Evaluation) -> str:
    """Return what a command prints beside a score."""
    notes = [losses.describe(evaluation)]
    if evaluation.program.kind and evaluation.recall_chars:
        notes.append(f"A recall has {counted(evaluation.recall_chars, 'character')} on average.")
    if evaluation.unmetered:
        notes.append("Its own cost is unknown.")
    write, read = ((cost or {}).get("machine_seconds") for cost in (evaluation.write_cost, evaluation.read_cost))
    if write is not None and read is not None:
        notes.append(f"Its cost is machine time: {write:,.2f} s an episode, and {read:,.2f} s a recall.")
    notes += summary.doubts(evaluation.summary)
    return " ".join(filter(None, notes))


def result_report(result: CaseResult) -> Json:
    case = result.case
    return {
        "scope": case.scope.name,
        "case": case.key,
        "category": case.category,
        "question": case.question,
        "expected": case.expected,
        "answer": result.answer,
        "score": result.score,
        "cause": result.cause,
        "reason": result.trace.get("reason", ""),
    }


def comparison_report(comparison: Comparison) -> Json:
    boards = comparisons.leaderboards(comparison)
    standings = [standing for board in boards.values() for standing in board]
    lanes = comparisons.lanes_of(comparison)
    under_way = any(standing.evaluation.under_way for standing in standings)
    reason = next((lane.reason for lane in lanes if lane.paused), None)
    return {
        "comparison": comparison.pk,
        "name": comparison.name,
        "status": "paused" if reason else "running" if under_way else "finished",
        "results": [
            evaluation_report(each.evaluation) | {"against_best": interval_report(each.behind)} for each in standings
        ],
        "calls": calls_of(comparison.account),
        "cost": cost_of(comparison.account),
        "error": reason,
    }


def interval_report(interval: Interval | None) -> Json | None:
    if interval is None:
        return None
    return {"gain": interval.mean, "low": interval.low, "high": interval.high, "cases": interval.cases}


def calls_of(account: Account) -> Json:
    return {"sent": account.calls, "cached": account.replays}


def cost_of(account: Account) -> float | None:
    return None if account.unpriced_calls else round(account.spent, 6)


def _losses(evaluation: Evaluation) -> Json:
    return {
        "lost": len(evaluation.lost),
        "lost_causes": losses.causes(evaluation),
        "lost_episodes": losses.lost_episodes(evaluation),
        "assured": evaluation.assured if evaluation.scored else None,
        "warnings": list(filter(None, [losses.describe(evaluation), *summary.doubts(evaluation.summary)])),
    }


def _candidate(candidate: Candidate) -> Json:
    own, parents = candidate.evaluation, candidate.parent.evaluation if candidate.parent else None
    partial = own and parents and own.status == Evaluation.Status.STOPPED
    return {
        "name": str(candidate),
        "title": candidate.program.title,
        "id": candidate.program_id,
        "evaluation": candidate.evaluation_id,
        "generation": candidate.number,
        "parent": str(candidate.parent) if candidate.parent else None,
        "partner": str(candidate.partner) if candidate.partner else None,
        "over_budget": budgets.excess(candidate, candidate.run.settings.budgets) or None,
        "status": candidate.status,
        "score": candidate.score,
        "cases": candidate.evaluation.measured if candidate.evaluation else 0,
        **_losses(own or Evaluation()),
        "against_parent": interval_report(own.gain_over(parents)) if own and parents and partial else None,
    }


def _test(test: FinalTest) -> Json:
    gain, memory = test.gain, test.memory_gain
    roles = {"baseline": test.baseline, "best": test.best, "no_memory": test.floor}
    return {
        **{role: evaluation.score for role, evaluation in roles.items()},
        **(interval_report(gain) or dict.fromkeys(["gain", "low", "high", "cases"])),
        "program": str(test.best.program),
        "against": str(test.baseline.program),
        "best_seed": test.best_seed.score,
        "costs": {
            role: {"read": roles[role].whole_read, "write": roles[role].whole_write} for role in ("baseline", "best")
        },
        "references": {str(each.program): each.score for each in test.references.order_by("pk")},
        "asked": test.best.cases,
        "lost": {role: len(evaluation.lost) for role, evaluation in roles.items()},
        "seen": test.seen,
        "left_out": test.left_out,
        "proven": test.proven,
        "memory": memory
        and {"gain": memory.mean, "low": memory.low, "high": memory.high, "proven": test.memory_proven},
        "right": {role: evaluation.right for role, evaluation in roles.items()},
        "generalises": bool(gain and gain.by_scope),
        "uses": test.uses,
        "verdict": verdicts.sentence(test),
        "reported": (reported := failures_fixed.count(test)) and asdict(reported),
        "warnings": verdicts.warnings(test),
    }
