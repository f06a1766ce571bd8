"""Deletes a run without harm to what came of it."""

from django.db import transaction

from benchmarks.models import Evaluation
from evolution.models import Run
from programs.models import Program
from providers.billing.ledger import delete_accounts, open_account
from providers.models import Account
from teams import audit
from teams.models import User
from workers.models import Lane


@transaction.atomic
def delete_run(run: Run, by: User | None) -> None:
    """Delete a run and its programs. Keep those that were forked, published or built upon, and their ancestors."""
    Lane.lock(run.account.lane_id)
    own = list(Program.objects.filter(candidates__run=run, candidates__number__gt=0).order_by("-pk"))
    published = run.account.evaluations.filter(
        program__versions__isnull=False, purpose__in=["static", "test"], status=Evaluation.Status.SCORED
    )
    if kept := list(published.values_list("pk", flat=True)):
        shelf = open_account(run.team, "Scores of published programs", dataset_id=run.bench.dataset_id)
        Evaluation.objects.filter(pk__in=kept).update(account=shelf)
    audit.record(run.team, by, f"deleted {run}: {run.name}")
    delete_accounts(Account.objects.filter(pk=run.account_id))
    for program in own:
        uses = (program.children, program.candidates, program.versions, program.evaluations, program.shares)
        if not any(rows.exists() for rows in (*uses, Run.objects.filter(against=program))):
            program.delete()
