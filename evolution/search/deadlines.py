"""The job that decides a patch when no person has, in the time that the run allows."""

from datetime import timedelta

from django.utils import timezone

from evolution.models import Patch, Run
from evolution.search import timeline
from mstar_runtime.sandbox import may_run
from workers import jobs
from workers.lease import Lease


def start(patch: Patch, run: Run) -> None:
    """Start the patch's time-out from now, in place of any earlier one."""
    minutes = run.settings.review_minutes
    patch.deadline = timezone.now() + timedelta(minutes=minutes) if _may_decide(patch, run) else None
    patch.save(update_fields=["deadline"])
    jobs.cancel(expire, [patch.pk])
    if patch.deadline:
        jobs.request(run.lane, expire, patch.pk, at=patch.deadline)


def _may_decide(patch: Patch, run: Run) -> bool:
    """Say whether the time-out may decide the patch. Only a person can let code run with no sandbox."""
    return bool(run.settings.review_minutes) and (run.settings.review_default != "approve" or may_run(patch.source))


def expire(patch_id: int, lease: Lease) -> None:
    with lease.saving():
        patch = Patch.objects.filter(pk=patch_id, status=Patch.Status.WAITING).first()
        if patch is None or not _may_decide(patch, patch.generation.run):
            return
        run = patch.generation.run
        patch.status = Patch.Status.APPROVED if run.settings.review_default == "approve" else Patch.Status.REJECTED
        patch.decided_at, patch.reason = timezone.now(), "No one decided in time."
        patch.save()
        text = f"The time-out {patch.status} the patch: {patch.title}"
        timeline.note(run, text, kind="decision", reason=patch.reason, link=patch.get_absolute_url())
