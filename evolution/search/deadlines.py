"""The job that decides a patch when no person has, in the time that the run allows."""

from django.utils import timezone

from evolution.models import Patch
from evolution.search import timeline
from workers.lease import Lease


def expire(patch_id: int, lease: Lease) -> None:
    with lease.saving():
        patch = Patch.objects.filter(pk=patch_id, status=Patch.Status.WAITING).first()
        if patch is None:
            return
        run = patch.generation.run
        patch.status = Patch.Status.APPROVED if run.settings.review_default == "approve" else Patch.Status.REJECTED
        patch.decided_at, patch.reason = timezone.now(), "No one decided in time."
        patch.save()
        text = f"The time-out {patch.status} the patch: {patch.title}"
        timeline.note(run, text, kind="decision", reason=patch.reason, link=patch.get_absolute_url())
