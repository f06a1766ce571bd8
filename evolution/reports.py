"""Runs and evaluations as JSON, for the commands and the API."""

from typing import Any

from benchmarks.models import CaseResult, Evaluation
from benchmarks.statistics import Interval
from evolution import comparisons, verdicts
from evolution.models import Candidate, Comparison, Run
from providers.models import Account

Json = dict[str, Any]


def run_report(run: Run) -> Json:
    candidates = run.candidates.select_related("program", "evaluation", "parent__program").order_by("number", "pk")
    return {
        "run": run.pk,
        "name": run.name,
        "status": run.status,
        "dataset": str(run.bench.dataset),
        "agent": str(run.bench.agent),
        "reflector": run.reflector_name,
        "best": str(run.leader) if run.leader else None,
        "baseline": str(run.baseline) if run.baseline else None,
        "programs": [_candidate(candidate) for candidate in candidates],
        "test": _test(run),
        "calls": calls_of(run.account),
        "cost": cost_of(run.account),
        "ending": run.ending or None,
        "error": run.lane.reason if run.status == Run.Status.PAUSED else None,
    }


def evaluation_report(evaluation: Evaluation) -> Json:
    interval = evaluation.interval if evaluation.scored else None
    return {
        "evaluation": evaluation.pk,
        "program": str(evaluation.program),
        "dataset": str(evaluation.bench.dataset),
        "agent": str(evaluation.bench.agent),
        "scorer": evaluation.bench.scorer,
        "status": evaluation.status,
        "score": interval and interval.mean,
        "low": interval and interval.low,
        "high": interval and interval.high,
        "cases": evaluation.cases,
        "measured": evaluation.measured,
        "limits": evaluation.summary.get("limits", {}),
        "evidence_recall": evaluation.evidence_recall,
        "write": evaluation.write_cost,
        "read": evaluation.read_cost,
        "error": evaluation.error or None,
    }


def result_report(result: CaseResult) -> Json:
    case = result.case
    asked = {
        "scope": case.scope.name,
        "case": case.key,
        "category": case.category,
        "question": case.question,
        "expected": case.expected,
    }
    return asked | {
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
    return None if account.unpriced_calls else round(max(account.cost, 0), 6)


def _candidate(candidate: Candidate) -> Json:
    return {
        "name": str(candidate),
        "title": candidate.program.title,
        "id": candidate.program_id,
        "evaluation": candidate.evaluation_id,
        "generation": candidate.number,
        "parent": str(candidate.parent) if candidate.parent else None,
        "status": candidate.status,
        "score": candidate.score,
        "cases": candidate.evaluation.measured if candidate.evaluation else 0,
    }


def _test(run: Run) -> Json | None:
    if (test := run.verdict) is None:
        return None
    gain = interval_report(test.gain) or dict.fromkeys(["gain", "low", "high", "cases"])
    scores = {"baseline": test.baseline.score, "best": test.best.score, "no_memory": test.floor.score}
    return {
        **scores,
        **gain,
        "proven": bool(test.gain and test.gain.sign > 0),
        "uses": test.uses,
        "verdict": verdicts.sentence(test),
    }
