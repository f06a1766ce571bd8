"""Tries an evaluation's lost cases again. What was measured is replayed from stored replies."""

from django.db import transaction
from django.db.models import Q

from benchmarks.evaluation import evaluations, losses
from benchmarks.models import Evaluation
from evolution.models import FinalTest, Run
from evolution.search import timeline
from teams import audit
from teams.errors import Conflict
from teams.models import User
from workers import jobs
from workers.models import Lane


@transaction.atomic
def retry_lost(evaluation: Evaluation, by: User | None = None) -> None:
    Lane.lock(evaluation.account.lane_id)
    evaluation.refresh_from_db()
    if not may_retry(evaluation):
        raise Conflict(f"{evaluation} has no lost case to try again, or is still being scored.")
    if evaluations.retrying(evaluation):
        _resume_if_idle(evaluation)
        return
    evaluations.retry(evaluation)
    FinalTest.objects.filter(Q(baseline=evaluation) | Q(best=evaluation)).update(stored_gain=None)
    _resume_if_idle(evaluation)
    audit.record(evaluation.team, by, f"retried the lost cases of {evaluation}")
    if run := Run.objects.filter(account=evaluation.account_id, retrying=False).first():
        Run.objects.filter(pk=run.pk).update(retrying=True)
        timeline.note(run, "Asked to try lost cases again.", kind="steering", by=by)


def progress_of(run: Run) -> str:
    """Say how the run's retry stands, or return "" if there is none."""
    if not run.retrying:
        return ""
    if run.lane.paused:
        return f"The retry of lost cases is waiting. {run.lane.reason}"
    return "Lost cases are being tried again."


@transaction.atomic
def retry_run(run: Run, by: User | None = None) -> None:
    searched_or_tested = ["static", "confirmation", "test", "reworded"]
    for evaluation in run.account.evaluations.filter(purpose__in=searched_or_tested).order_by("pk"):
        if may_retry(evaluation):
            retry_lost(evaluation, by)


def may_retry(evaluation: Evaluation) -> bool:
    ended = not evaluation.under_way and evaluation.status != Evaluation.Status.INVALID
    return ended and bool(evaluation.lost or losses.lost_episodes(evaluation))


def _resume_if_idle(evaluation: Evaluation) -> None:
    """Resume the evaluation's lane, unless the pause holds other work back too."""
    run, account = Run.objects.filter(account=evaluation.account_id).first(), evaluation.account
    idle = run.ended if run else not account.evaluations.filter(finished_at=None).exists()
    if idle:
        jobs.resume(account.lane)
