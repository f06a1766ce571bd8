"""Requests, cancels, pauses and resumes jobs."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.module_loading import import_string

from workers import push, tasks
from workers.lease import Lease
from workers.models import Job, Lane, Worker

Handler = Callable[[int, Lease], None]
BATCH = 900


def request(lane: Lane, handler: Handler, subject: int, *, conductor: bool = False, at: datetime | None = None) -> None:
    """Have `handler(subject, lease)` called after this transaction commits. It may be called more than once."""
    job, created = Job.objects.get_or_create(
        handler=_name(handler),
        subject=subject,
        defaults={"lane": lane, "conductor": conductor, "not_before": at or timezone.now()},
    )
    if not created:
        Job.objects.filter(pk=job.pk).update(asked=F("asked") + 1, due=True, not_before=at or timezone.now())
    transaction.on_commit(lambda: tasks.announce(job.pk))


def request_each(lane: Lane, handler: Handler, subjects: Sequence[int]) -> None:
    """Request a job for each subject, in a few queries."""
    name = _name(handler)
    for start in range(0, len(subjects), BATCH):
        batch = subjects[start : start + BATCH]
        rows = Job.objects.filter(handler=name, subject__in=batch)
        rows.update(asked=F("asked") + 1, due=True, not_before=timezone.now())
        Job.objects.bulk_create((Job(lane=lane, handler=name, subject=each) for each in batch), ignore_conflicts=True)
        for job_id in rows.order_by("pk").values_list("pk", flat=True):
            transaction.on_commit(partial(tasks.announce, job_id))


def ensure(lane: Lane, handler: Handler, subject: int) -> None:
    """Request a job unless it is due or under way. Its end wakes the conductor, which can ask again."""
    if not Job.objects.filter(handler=_name(handler), subject=subject).exists():
        request(lane, handler, subject)


def asked_for(handler: Handler, subjects: Iterable[Any]) -> bool:
    return Job.objects.filter(handler=_name(handler), subject__in=subjects).exists()


def pending(lane: Lane) -> bool:
    """Return whether a job of the lane is under way, or could start now."""
    due = lane.jobs.filter(due=True, not_before__lte=timezone.now())
    return due.filter(Q(conductor=True) | Q(lane__paused=False) | Q(worker__isnull=False)).exists()


def report(lease: Lease, words: str) -> Lane:
    """Record what a job is doing, and return its lane as it now stands."""
    with lease.saving():
        Job.objects.filter(pk=lease.job_id).update(doing=words[:200])
        lane = Lane.objects.get(pk=lease.lane_id)
        push.hint(lane)
    return lane


def doing(lanes: Iterable[Lane]) -> str:
    """Return what the first reporting job of these lanes is doing, or an empty string."""
    reporting = Job.objects.filter(lane__in=lanes, worker__isnull=False).exclude(doing="")
    return reporting.order_by("pk").values_list("doing", flat=True).first() or ""


def cancel(handler: Handler, subjects: Iterable[Any]) -> None:
    """Delete the jobs. One that is under way can make no further model call, and cannot save."""
    Job.objects.filter(handler=_name(handler), subject__in=subjects).delete()


def wake(lane: Lane) -> None:
    """Have the lane's conductor look at it again, and open pages too."""
    lane.jobs.filter(conductor=True).update(asked=F("asked") + 1, due=True, not_before=timezone.now())
    for job_id in lane.jobs.filter(conductor=True).values_list("pk", flat=True):
        transaction.on_commit(partial(tasks.announce, job_id))
    push.hint(lane)


def pause(lane: Lane, reason: str, kind: Lane.Pause = Lane.Pause.FAILURE) -> None:
    """Pause a lane. The first reason is kept, since the steps that fail after it only echo it."""
    Lane.objects.filter(pk=lane.pk, paused=False).update(paused=True, reason=reason, pause_kind=kind)
    lane.paused, lane.reason, lane.pause_kind = True, reason, kind
    wake(lane)


def resume(lane: Lane) -> None:
    Lane.objects.filter(pk=lane.pk).update(paused=False, reason="", pause_kind="")
    lane.paused, lane.reason, lane.pause_kind = False, "", ""
    lane.jobs.update(failures=0)
    wake(lane)


def hold(lane: Lane, worker: Worker) -> None:
    """Keep a lane for one worker, for as long as that worker lives."""
    Lane.objects.filter(pk=lane.pk).update(held_by=worker)


def handler_of(job: Job) -> Handler:
    handler: Handler = import_string(settings.MSTAR_JOBS.get(job.handler, job.handler))
    return handler


def _name(handler: Handler) -> str:
    """Return the handler's name in MSTAR_JOBS, or its path if it is not Mstar's own."""
    path = f"{handler.__module__}.{handler.__name__}"
    return next((name for name, known in settings.MSTAR_JOBS.items() if known == path), path)
