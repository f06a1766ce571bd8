"""A worker's claim on one job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction

from workers.models import Job, Lane


class LeaseLost(Exception):
    """The job was given to another worker, or deleted, while this one worked on it."""


@dataclass(frozen=True)
class Lease:
    job_id: int
    worker_id: int
    lane_id: int

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Open a transaction that commits only while the claim holds, so a worker taken for dead cannot save twice."""
        with transaction.atomic():
            Lane.lock(self.lane_id)
            if not Job.objects.filter(pk=self.job_id, worker=self.worker_id).update(worker=self.worker_id):
                raise LeaseLost
            yield
