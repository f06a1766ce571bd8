import argparse
import os
import signal
import threading
from contextlib import suppress

from django.conf import settings

from mstar_runtime.sandbox import warm_up
from mstar_site.celery import start_worker
from mstar_site.management.command import MstarCommand, Result

GRACE_SECONDS = 5


class Command(MstarCommand):
    def run(self, options: argparse.Namespace) -> Result:
        """Work until a signal comes. SIGTERM gives steps a moment to finish, and Ctrl-C hands them back at once."""
        terminated = threading.Event()
        signal.signal(signal.SIGTERM, lambda *details: terminated.set())
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # A new connection to PostgreSQL costs more than most jobs do.
        settings.DATABASES["default"].update(CONN_MAX_AGE=600, CONN_HEALTH_CHECKS=True)
        os.nice(10)  # on a machine that also serves the pages, people come first
        worker = start_worker()
        print(f"{worker.row} is ready.", flush=True)
        with suppress(KeyboardInterrupt):
            warm_up()
            terminated.wait()
            worker.wind_down(GRACE_SECONDS)
        worker.stop()
        return Result("")
