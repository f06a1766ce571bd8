"""A command's own worker, and the progress bar that it shows meanwhile."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from django.db import Error as DatabaseError
from django.db import connection
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from baselines import scopes
from mstar_runtime.sandbox import warm_up
from mstar_site.celery import start_worker
from workers import jobs
from workers.models import Job, Lane
from workers.runner import Runner

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class WorkStatus:
    """How the work stands."""

    over: bool
    text: str = ""
    fraction: float = 0.0
    news: Sequence[str] = ()


@contextmanager
def own_worker() -> Iterator[Runner]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    threading.Thread(target=warm_up, daemon=True).start()
    worker = start_worker(private=True)
    try:
        yield worker
    finally:
        worker.stop()
        with suppress(DatabaseError):  # the next command or the server then deletes them
            scopes.sweep(scopes.left_over())


@contextmanager
def _fresh_after_interrupt() -> Iterator[None]:
    """Drop the connection at Ctrl-C. A half-read query keeps its snapshot, and SQLite then refuses to write."""
    try:
        yield
    except KeyboardInterrupt:
        connection.close()
        raise


def work(worker: Runner, lanes: Sequence[Lane], read_status: Callable[[], WorkStatus]) -> None:
    """Show progress until the work is over and no step is under way, so that every answered call is in the ledger."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with (
        _fresh_after_interrupt(),
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task, holder = bar.add_task("", total=1), 0
        while True:
            if holder != worker.row.pk:  # it enrols anew after being taken for dead
                holder = worker.row.pk
                for lane in lanes:
                    jobs.hold(lane, worker.row)
            status = read_status()
            for line in status.news:
                console.print(line, soft_wrap=True)
            bar.update(task, description=status.text, completed=status.fraction)
            if status.over and not Job.objects.filter(worker=holder).exists():
                return
            time.sleep(POLL_SECONDS)
