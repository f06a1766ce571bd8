"""The Celery app, and a worker that runs inside the current process."""

import threading

from celery import Celery
from django.conf import settings

from workers import runner, tasks

URGENT_THREADS = 4


def make_app(broker: str) -> Celery:
    app = Celery("mstar", broker=broker or "memory://localhost/", fixups=[])
    app.conf.update(
        task_ignore_result=True,
        task_default_queue=runner.SHARED_QUEUE,
        task_publish_retry=False,  # the sweeper sends it again
        worker_prefetch_multiplier=0,  # a message is only a hint to claim a row, so holding many costs nothing
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 30, "socket_connect_timeout": 2, "max_retries": 0}
        if broker
        else {"polling_interval": 0.02},
    )
    app.set_default()
    return app


def start_worker(*, private: bool = False) -> runner.Runner:
    """Start working in background threads. A private worker, a command's, works only on lanes that it holds."""
    app = make_app("" if private else settings.REDIS_URL)
    worker = runner.Runner(settings.MSTAR_STEPS, private=private)
    controller = app.WorkController(
        hostname=worker.queue,
        pool_cls="threads",
        concurrency=settings.MSTAR_STEPS + URGENT_THREADS,
        queues=[worker.queue] if private else [worker.queue, runner.SHARED_QUEUE],
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    threading.Thread(target=controller.start, name="celery", daemon=True).start()
    tasks.serve(worker)
    return worker
