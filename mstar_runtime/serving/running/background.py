"""Threads for work that a caller may stop waiting for."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Background:
    """Runs work in threads that, unlike a ThreadPoolExecutor's, end when idle and never keep the process alive."""

    def __init__(self, most: int) -> None:
        self._free = max(1, most)
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._queue.append((future, work))
            if self._free:
                threading.Thread(target=self._work, name="mstar-memory", daemon=True).start()
                self._free -= 1
        return future

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._free += 1
                    return
                future, work = self._queue.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:  # noqa: BLE001
                    future.set_exception(error)


def left_until(deadline: float | None) -> float | None:
    return None if deadline is None else max(0.0, deadline - time.monotonic())
