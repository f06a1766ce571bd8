"""Threads for work that a caller may stop waiting for."""

import asyncio
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_caller_left: ContextVar[Future[Any]] = ContextVar("caller_left")


class Abandoned(Exception):
    """The task that awaited this work was cancelled."""


class Background:
    """Runs work in threads that, unlike a ThreadPoolExecutor's, end when idle and never keep the process alive."""

    def __init__(self, most: int) -> None:
        self._free = max(1, most)
        self._queue: OrderedDict[Future[Any], Callable[[], Any]] = OrderedDict()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._queue[future] = work
            if self._free:
                threading.Thread(target=self._work, name="mstar-memory", daemon=True).start()
                self._free -= 1
        return future

    def by(self, deadline: float, work: Callable[[], T]) -> T:
        """Return the work's result, or raise TimeoutError at the deadline. Work that has begun goes on."""
        future, left = self.submit(work), _caller_left.get(Future())
        try:
            wait([future, left], left_until(deadline), FIRST_COMPLETED)
            if left.done():
                raise Abandoned
            return future.result(0)
        finally:
            self._withdraw(future)

    async def awaited(self, work: Callable[[], T]) -> T:
        """Return the work's result. If the task is cancelled, each `by` within the work raises Abandoned at once."""
        context, left = copy_context(), Future[None]()
        context.run(_caller_left.set, left)
        future = self.submit(partial(context.run, work))
        try:
            return await asyncio.wrap_future(future)
        finally:
            left.set_result(None)
            self._withdraw(future)

    def _withdraw(self, future: Future[Any]) -> None:
        """Drop work that has not begun, or the queue would grow for as long as the threads are stuck."""
        with self._lock:
            self._queue.pop(future, None)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._free += 1
                    return
                future, work = self._queue.popitem(last=False)
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:  # noqa: BLE001
                    future.set_exception(error)


def left_until(deadline: float | None) -> float | None:
    return None if deadline is None else max(0.0, deadline - time.monotonic())
