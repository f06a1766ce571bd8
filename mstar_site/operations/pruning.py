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
    """Nothing that unfinished work may still read or replay is touched."""
    staging.discard_abandoned()
    old = {"team": team, "created_at__lt": timezone.now() - timedelta(days=days)}
    live_runs = Run.objects.filter(team=team).exclude(status__in=[Run.Status.FINISHED, Run.Status.STOPPED])
    live = Account.objects.filter(
        Q(run__in=live_runs) | Q(evaluations__in=Evaluation.objects.filter(team=team, finished_at=None))
    )
    ended = Evaluation.objects.filter(**old).exclude(account__in=live)
    counts = {
        "traces": CaseResult.objects.filter(evaluation__in=ended).exclude(trace=PRUNED).update(trace=PRUNED),
        "replies": StoredReply.objects.filter(**old)
        .exclude(dataset_id__in=live.exclude(dataset_id=None).values("dataset_id"))
        .delete()[0],
    }
    for model in (Inspection, Play):
        delete_accounts(Account.objects.filter(pk__in=model.objects.filter(**old).values_list("account", flat=True)))
    Lane.objects.filter(pk__in=Upload.objects.filter(**old).values("lane")).delete()
    Program.objects.filter(scratch=True, **old).exclude(
        evaluations__in=Draft.objects.exclude(trial=None).values("trial")
    ).filter(versions=None, candidates=None).delete()
    Notice.objects.filter(**old).delete()
    if connection.vendor == "sqlite":
        connection.cursor().execute("VACUUM")
    return counts
