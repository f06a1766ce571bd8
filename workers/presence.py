"""Tracks which workers are alive. Removing a worker's row releases all that it held."""

import os
import socket
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from workers.models import Job, Lane, Worker

LEASE = timedelta(seconds=30)


def enrol(*, private: bool) -> Worker:
    return Worker.objects.create(machine=_machine(), pid=os.getpid(), private=private, seen_at=Now())


def renew(worker: Worker) -> bool:
    return bool(Worker.objects.filter(pk=worker.pk).update(seen_at=Now()))


def remove_dead() -> None:
    """Remove dead workers: those on this machine at once, and others when their lease runs out."""
    gone = [worker.pk for worker in Worker.objects.filter(machine=_machine()) if not _is_running(worker.pid)]
    dead = Worker.objects.filter(Q(pk__in=gone) | Q(seen_at__lt=Now() - LEASE))
    if dead.exists():
        remove(dead)


@transaction.atomic
def remove(workers: QuerySet[Worker]) -> None:
    """Delete the workers. Lanes are locked first, as everywhere, and then the workers, so that they claim no more."""
    held = Lane.objects.filter(Q(held_by__in=workers) | Q(pk__in=Job.objects.filter(worker__in=workers).values("lane")))
    list(held.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    Worker.objects.filter(pk__in=list(workers.select_for_update().values_list("pk", flat=True))).delete()


def unattended_since(lane: Lane) -> datetime | None:
    """Return when the lane's oldest job fell due, if no living worker may take it."""
    alive = Worker.objects.filter(seen_at__gte=Now() - LEASE)
    if alive.filter(Q(private=False) | Q(pk=lane.held_by_id)).exists():
        return None
    due = lane.jobs.filter(due=True, not_before__lte=Now())
    return due.order_by("not_before").values_list("not_before", flat=True).first()


def _machine() -> str:
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    with suppress(OSError):  # killed, but not yet reaped by its parent
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1] != "Z"
    return True
