"""The one Celery task. A message only suggests a job: the row decides whether it runs."""

import logging
import time
from typing import Protocol

from celery import shared_task
from kombu.exceptions import OperationalError
from redis import RedisError

logger = logging.getLogger(__name__)


class Performer(Protocol):
    @property
    def inbox(self) -> str:
        """The queue for jobs that this process asks for."""

    def perform(self, job_id: int) -> None: ...

    def start(self) -> None: ...


_performer: Performer | None = None
_quiet_until = 0.0


def serve(performer: Performer) -> None:
    global _performer
    _performer = performer
    performer.start()


@shared_task(name="mstar.perform")
def perform(job_id: int) -> None:
    if _performer:
        _performer.perform(job_id)


def announce(job_id: int, queue: str = "") -> None:
    """Suggest a job to a worker, if this process has one. With no message, a sweeper finds the row within a second."""
    global _quiet_until
    if _performer is None or time.monotonic() < _quiet_until:
        return
    try:
        perform.apply_async((job_id,), queue=queue or _performer.inbox)
    except (OperationalError, RedisError) as error:
        _quiet_until = time.monotonic() + 2
        logger.warning("The broker is out of reach: %s", error)
