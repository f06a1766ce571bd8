"""Claims due jobs and performs them, and sweeps for those that no message announced."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, close_old_connections, connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from mstar_runtime.errors import Unavailable
from workers import disk, jobs, presence, push, tasks
from workers.lease import Lease, LeaseLost
from workers.models import Job, Lane, Worker

logger = logging.getLogger(__name__)
SHARED_QUEUE = "mstar"
MAX_FAILURES = 3
BROKER_WAIT_SECONDS = 2


class Interrupted(Unavailable):
    """The lane was paused while a step was under way. The step starts again on resume, from stored replies."""


class Paused(Unavailable):
    """Raised by a step to pause its lane for another cause than an outage."""

    def __init__(self, reason: str, kind: Lane.Pause = Lane.Pause.CAP) -> None:
        super().__init__(reason)
        self.kind = kind


class Runner:
    def __init__(self, slots: int, *, private: bool = False) -> None:
        self.row = presence.enrol(private=private)
        self.queue = f"mstar.{self.row.pk}"
        self.inbox = self.queue if private else SHARED_QUEUE
        self._slots = slots
        self._active: dict[int, bool] = {}  # job id: whether it takes one of the slots for long work
        self._announced: dict[int, float] = {}
        self._last_beat = timezone.now() - timedelta(seconds=1)
        self._lock = threading.Lock()
        self._sweep_now = threading.Event()
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._sweep_until_stopped, name="sweeper", daemon=True).start()

    def wind_down(self, seconds: float) -> None:
        """Take no more jobs, and give those under way a while to finish."""
        self._stopped.set()
        deadline = time.monotonic() + seconds
        while self._active and time.monotonic() < deadline:
            time.sleep(0.05)

    def stop(self) -> None:
        """Hand back every job. Steps still under way can no longer save, and their replies are already stored."""
        self._stopped.set()
        with suppress(DatabaseError):  # its lease then runs out by itself
            presence.remove(Worker.objects.filter(pk=self.row.pk))

    def claimable(self) -> QuerySet[Job]:
        lanes = Lane.objects.filter(held_by=self.row.pk if self.row.private else None)
        return Job.objects.filter(
            Q(conductor=True, lane__in=lanes) | Q(lane__in=lanes.filter(paused=False)),
            due=True,
            worker=None,
            not_before__lte=timezone.now(),
        )

    def perform(self, job_id: int) -> None:
        try:
            job = self.claimable().select_related("lane").filter(pk=job_id).first()
            if job and self._take_slot(job):
                try:
                    self._claim_and_run(job)
                finally:
                    self._release_slot(job)
        except DatabaseError as error:
            logger.warning("Job %s is put off, as the database failed: %s", job_id, error)
            self._after_database_error(error)
        finally:
            close_old_connections()

    def _take_slot(self, job: Job) -> bool:
        long = not (job.conductor or job.lane.urgent)
        with self._lock:
            if self._stopped.is_set() or job.pk in self._active or (long and self._free_slots() == 0):
                return False
            self._active[job.pk] = long
            return True

    def _release_slot(self, job: Job) -> None:
        with self._lock:
            del self._active[job.pk]
            self._announced.pop(job.pk, None)
        self._sweep_now.set()

    def _free_slots(self) -> int:
        return self._slots - sum(self._active.values())

    def _claim_and_run(self, job: Job) -> None:
        if not Job.objects.filter(pk=job.pk, due=True, worker=None).update(worker=self.row.pk):
            return
        lease = Lease(job.pk, self.row.pk, job.lane_id)
        try:
            self._run(job, lease)
        except LeaseLost:
            logger.info("%s: %s went to another worker", job.lane, job)

    def _run(self, job: Job, lease: Lease) -> None:
        try:
            jobs.handler_of(job)(job.subject, lease)
            _finish(job, lease)
        except LeaseLost:
            raise
        except Unavailable as error:
            kind = error.kind if isinstance(error, Paused) else Lane.Pause.OUTAGE
            _hand_back(job, lease, "" if isinstance(error, Interrupted) else str(error), kind)
        except Exception as error:
            if disk.is_full(error):
                disk.give_up_reserve()
                _hand_back(job, lease, disk.FULL, Lane.Pause.DISK)
            elif isinstance(error, OperationalError | InterfaceError):
                raise  # no fault of the step's: it is taken up again once the database is back
            else:
                logger.exception("%s: %s failed", job.lane, job)
                _fail(job, lease, error)

    def _sweep_until_stopped(self) -> None:
        while not self._stopped.is_set():
            self._sweep_now.clear()
            for duty in (self._beat, self.sweep):
                try:
                    self._attempt(duty)
                except BaseException:  # with no sweeper, this worker's lease would run out while it works
                    logger.exception("The sweeper failed, and goes on")
            self._sweep_now.wait(1)

    def _attempt(self, duty: Callable[[], None]) -> None:
        try:
            duty()
        except DatabaseError as error:
            logger.warning("The sweeper cannot use the database: %s", error)
            self._after_database_error(error)

    def _after_database_error(self, error: Exception) -> None:
        connection.close()
        if disk.is_full(error):
            disk.give_up_reserve()
            with suppress(DatabaseError), transaction.atomic():
                for lane in Lane.objects.filter(paused=False, jobs__due=True).distinct():
                    jobs.pause(lane, disk.FULL, Lane.Pause.DISK)

    def _beat(self) -> None:
        if timezone.now() - self._last_beat < timedelta(seconds=1):
            return
        self._last_beat = timezone.now()
        if not presence.renew(self.row) and not self._stopped.is_set():
            self.row = presence.enrol(private=self.row.private)  # taken for dead, as after a laptop's sleep
        presence.remove_dead()
        disk.keep_reserve()
        with self._lock:  # claims whose release failed with the database
            stranded = Job.objects.filter(worker=self.row.pk).exclude(pk__in=list(self._active))
            if stranded.exists():
                stranded.update(worker=None)
        push.relay_commands()

    def sweep(self) -> None:
        waiting = list(self.claimable().order_by("pk").values_list("pk", "lane", "conductor", "lane__urgent"))
        with self._lock:
            self._announced = {row[0]: self._announced[row[0]] for row in waiting if row[0] in self._announced}
        if not waiting:
            return
        busy = Counter(Job.objects.exclude(worker=None).values_list("lane", flat=True))
        turns = []
        for job_id, lane_id, conductor, urgent in waiting:
            if conductor or urgent:
                self._offer(job_id)
            else:
                turns.append((busy[lane_id], job_id))  # the lane with the fewest steps under way goes first
                busy[lane_id] += 1
        with self._lock:
            free = self._free_slots()
        for _, job_id in sorted(turns)[:free]:
            self._offer(job_id)

    def _offer(self, job_id: int) -> None:
        """Send a job through the broker, or start it here if that has not delivered, as after Redis restarts."""
        if time.monotonic() - self._announced.setdefault(job_id, time.monotonic()) < BROKER_WAIT_SECONDS:
            tasks.announce(job_id, self.queue)
        else:
            threading.Thread(target=self.perform, args=(job_id,), daemon=True).start()


def _finish(job: Job, lease: Lease) -> None:
    with lease.saving():
        row = Job.objects.filter(pk=job.pk)
        row.update(worker=None, failures=0)
        if job.conductor:
            row.filter(asked=job.asked).update(due=False)
        else:
            row.filter(asked=job.asked).delete()
            jobs.wake(job.lane)


def _hand_back(job: Job, lease: Lease, reason: str, kind: Lane.Pause) -> None:
    with lease.saving():
        Job.objects.filter(pk=job.pk).update(worker=None)
        if reason:
            jobs.pause(job.lane, reason, kind)


def _fail(job: Job, lease: Lease, error: Exception) -> None:
    with lease.saving():
        if job.failures + 1 >= MAX_FAILURES:
            jobs.pause(job.lane, f"Mstar failed on a step ({type(error).__name__}: {error}). The log has the details.")
        retry_at = timezone.now() + timedelta(seconds=min(2**job.failures, 60))
        Job.objects.filter(pk=job.pk).update(worker=None, failures=F("failures") + 1, not_before=retry_at)
