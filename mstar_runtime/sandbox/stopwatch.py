"""Measures a call's own time, as the kernel tells the host. Waits for the host or for a free processor are left out."""

import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..errors import LimitExceeded

T = TypeVar("T")

WALL_FACTOR = 5  # with sleep counted, a call may take this many times its limit
TICK = 0.05  # seconds of waiting between two looks at the guest


class Stopwatch:
    """Reads processor time exactly, and samples sleep: a tick counts if it ends with no thread that wants to run."""

    def __init__(self, pid: int, method: str, limit: float) -> None:
        self._pid, self._method, self._limit = pid, method, limit
        self._worked = self._slept = self._reading = 0.0
        self._until_tick = TICK  # carried from wait to wait, so that many short sleeps count too

    @property
    def seconds(self) -> float:
        return self._worked + self._slept

    @contextmanager
    def running(self, after: "Stopwatch | None" = None) -> Iterator[None]:
        """Count from now, or from where the watch `after` stopped, if the guest has gone on working since."""
        self._reading = after._reading if after else processor_seconds(self._pid)
        yield
        self._check()

    def wait(self, connection: socket.socket, transfer: Callable[[], T]) -> T:
        while True:
            started = time.monotonic()
            connection.settimeout(max(self._until_tick, 1e-3))
            with suppress(TimeoutError):
                result = transfer()
                self._until_tick -= time.monotonic() - started
                return result
            self._until_tick = TICK
            self._slept += TICK if _asleep(self._pid) else 0
            self._check()

    def _check(self) -> None:
        earlier, self._reading = self._reading, processor_seconds(self._pid)
        self._worked += self._reading - earlier
        if self._worked > self._limit:
            raise LimitExceeded(f"`{self._method}` ran past its limit of {self._limit:g} s of processor time")
        if self.seconds > (wall := self._limit * WALL_FACTOR):
            raise LimitExceeded(f"`{self._method}` ran past its limit of {wall:g} s, mostly asleep or blocked")


def processor_seconds(pid: int) -> float:
    """Return the time of all a process's threads, ended ones included. Only Linux tells; elsewhere use wall time."""
    return time.clock_gettime(~pid << 3 | 2) if sys.platform == "linux" else time.monotonic()  # clock_getcpuclockid(3)


def _asleep(pid: int) -> bool:
    for status in Path(f"/proc/{pid}/task").glob("*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has just ended
            if status.read_bytes().rpartition(b")")[2].startswith(b" R"):
                return False
    return True
