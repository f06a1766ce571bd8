"""Frees the disk of what old work left behind. Scores, answers, programs and the ledger stay."""

from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from benchmarks.data import staging
from benchmarks.models import CaseResult, Evaluation, Inspection, Upload
from evolution.models import Draft, Play, Run
from programs.models import Program
from providers.billing.ledger import delete_accounts
from providers.models import Account, Notice, StoredReply
from teams.models import Team
from workers.models import Lane

PRUNED = {"reason": "Its trace was pruned."}


def prune(team: Team, days: int) -> dict[str, int]:
    """Delete what is older than so many days, except what unfinished work may still read or replay."""
    staging.discard_abandoned()
    old = {"team": team, "created_at__lt": timezone.now() - timedelta(days=days)}
    live_runs = Run.objects.filter(team=team).exclude(status__in=[Run.Status.FINISHED, Run.Status.STOPPED])
    live = Account.objects.filter(
        Q(run__in=live_runs) | Q(evaluations__in=Evaluation.objects.filter(team=team, finished_at=None))
    )
    ended = Evaluation.objects.filter(**old).exclude(account__in=live)
    traces = CaseResult.objects.filter(evaluation__in=ended).exclude(trace=PRUNED).update(trace=PRUNED)
    live_datasets = live.exclude(dataset_id=None).values("dataset_id")
    replies, _ = StoredReply.objects.filter(**old).exclude(dataset_id__in=live_datasets).delete()
    for model in (Inspection, Play):
        delete_accounts(Account.objects.filter(pk__in=model.objects.filter(**old).values_list("account", flat=True)))
    Lane.objects.filter(pk__in=Upload.objects.filter(**old).values("lane")).delete()
    scratch = Program.objects.filter(scratch=True, **old)
    trials = Draft.objects.exclude(trial=None).values("trial")
    scratch.exclude(evaluations__in=trials).filter(versions=None, candidates=None).delete()
    Notice.objects.filter(**old).delete()
    if connection.vendor == "sqlite":
        connection.cursor().execute("VACUUM")
    return {"traces": traces, "replies": replies}
