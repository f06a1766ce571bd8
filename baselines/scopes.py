"""Makes and deletes scopes in an outside memory. Each is noted before its first write, so a crash loses none."""

import logging
import threading
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from django.db import Error as DatabaseError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from baselines.kinds import KINDS
from baselines.kinds.base import Host, NeverReached, Place
from baselines.references import options_of, unmet_need
from mstar_runtime.errors import Unavailable
from mstar_runtime.memory import MemorySystem, Models
from programs.models import Program, ScratchScope
from providers import keys
from workers import jobs
from workers.lease import Lease, LeaseLost
from workers.models import Job, Lane
from workers.runner import Interrupted

logger = logging.getLogger(__name__)
T = TypeVar("T")

PREFIX = "mstar-scratch-"
LANE = "scratch scopes"
SWEEP_AFTER = timedelta(minutes=2)
WITHOUT_WORKER = timedelta(minutes=15)  # the longest that a test of a memory may take
LAST_REQUEST_SECONDS = 10
_in_use: dict[int, threading.Lock] = {}  # this process's scopes, by row. The lock is held during a request.


class Scratch:
    """A memory in a scope of its own, which `close` deletes."""

    def __init__(self, program: Program, models: Models, lease: Lease | None, host: Host | None = None) -> None:
        if need := unmet_need(Program.objects.get(pk=program.pk), builtin_reader=False):
            raise Unavailable(need)
        self._program, self._models, self._lease = program, models, lease
        self._host = host or Host()
        self._system: MemorySystem | None = None
        self._row = _record_scope(program, lease)
        self._lock = _in_use[self._row.pk] = threading.Lock()

    def use(self, work: Callable[[MemorySystem], T]) -> T:
        with self._lock:
            self._check_wanted()
            try:
                return _guarded(self._program, lambda: work(self._opened()))
            except NeverReached:
                ScratchScope.objects.filter(pk=self._row.pk).delete()
                raise

    def note_written(self) -> None:
        """Record that the memory took an episode. From now on it must confirm the scope's deletion."""
        if not self._row.written:
            self._row.written = True
            ScratchScope.objects.filter(pk=self._row.pk).update(written=True)

    def close(self) -> str:
        """Close the memory and delete its scope. Return why that failed, or nothing."""
        try:
            if self._system:
                _guarded(self._program, self._system.close)
        finally:
            problem = _delete(self._row)
            _in_use.pop(self._row.pk, None)
        return problem

    def _opened(self) -> MemorySystem:
        if self._system is None:
            place = replace(_place(self._row), hurried=self._lease is None, host=self._host)
            self._system = KINDS[self._program.kind].open(place, self._models)
        return self._system

    def _check_wanted(self) -> None:
        if self._lease:
            claim = Job.objects.filter(pk=self._lease.job_id, worker=self._lease.worker_id)
            if (paused := claim.values_list("lane__paused", flat=True).first()) is None:
                raise LeaseLost
            if paused:
                raise Interrupted("The work was paused.")


def left_over() -> QuerySet[ScratchScope]:
    """Return the scopes to delete. One that has just failed comes last, so that it holds up no other."""
    return ScratchScope.objects.filter(worker=None, kept_until__lte=timezone.now()).order_by("kept_until", "pk")


def sweep(rows: QuerySet[ScratchScope]) -> None:
    """Delete these scopes. A memory that fails once is not asked again until the next sweep."""
    failing = set()
    for row in rows.select_related("program__service"):
        if row.program_id in failing:
            continue
        lock = _in_use.get(row.pk)
        if lock and lock.acquire(timeout=LAST_REQUEST_SECONDS):  # a write under way would bring the scope back
            lock.release()
        elif lock:
            continue
        if _delete(row):
            failing.add(row.program_id)


def delete_left_over(team_id: int, lease: Lease) -> None:
    sweep(left_over().filter(program__team=team_id))
    if ScratchScope.objects.filter(program__team=team_id).exists():
        with lease.saving():
            _sweep_later(team_id)


def _record_scope(program: Program, lease: Lease | None) -> ScratchScope:
    saving: AbstractContextManager[object] = lease.saving() if lease else transaction.atomic()
    with saving:
        _sweep_later(program.team_id)
        return ScratchScope.objects.create(
            program_id=program.pk,
            name=PREFIX + uuid.uuid4().hex,
            worker_id=lease.worker_id if lease else None,
            kept_until=timezone.now() + (timedelta() if lease else WITHOUT_WORKER),
        )


def _sweep_later(team_id: int) -> None:
    """Ask for a sweep in a lane of its own, which outlives a run that is stopped or deleted."""
    about = {"team_id": team_id, "label": LANE}
    lane = Lane.objects.filter(**about).first() or Lane.objects.create(**about, urgent=True)
    jobs.request(lane, delete_left_over, team_id, at=timezone.now() + SWEEP_AFTER)


def _delete(row: ScratchScope) -> str:
    if not (same := ScratchScope.objects.filter(pk=row.pk)).exists():
        return ""
    try:
        _guarded(row.program, lambda: KINDS[row.program.kind].delete(replace(_place(row), exists=row.written)))
    except Unavailable as error:
        logger.warning("The scope %s of %s is not deleted yet, and Mstar will try again. %s", row, row.program, error)
        same.update(worker=None, kept_until=timezone.now())
        return str(error)
    same.delete()
    return ""


def _place(row: ScratchScope) -> Place:
    options, service = options_of(row.program), row.program.service
    if service is None:
        return Place(row.name, options)
    return Place(row.name, options, service.address, keys.decrypt(service.encrypted_token, f"The token of {service}"))


def _guarded(program: Program, work: Callable[[], T]) -> T:
    """Run an outside memory's code, and raise its errors as an outage, since they are no fault of Mstar's."""
    try:
        return work()
    except (Unavailable, LeaseLost, DatabaseError):
        raise
    except Exception as error:
        logger.exception("%s failed", program)
        raise Unavailable(f"{program} failed: {type(error).__name__}: {error}") from error
