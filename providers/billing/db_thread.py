"""The one thread that does a process's bookkeeping for model calls.

A hundred calls can be in flight. Were each to open its own connection, SQLite's writers would starve each other
and PostgreSQL would run out of connections.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

from workers import disk

OUTAGE_SECONDS = 20

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_thread = ThreadPoolExecutor(1, thread_name_prefix="database")


def on_db_thread(function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    def work() -> Result:
        """Call the function, and retry while the database server restarts, so that no paid reply is lost."""
        deadline = time.monotonic() + (0 if connection.vendor == "sqlite" else OUTAGE_SECONDS)
        while True:
            try:
                return function(*args, **kwargs)
            except (InterfaceError, OperationalError) as error:
                connection.close()
                if time.monotonic() >= deadline or disk.is_full(error):
                    raise
                time.sleep(0.2)

    assert not connection.in_atomic_block, "no model call happens inside a transaction"
    return _thread.submit(work).result()
