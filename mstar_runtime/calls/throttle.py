"""Paces the calls to one endpoint: how many at once, and how often."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..errors import Transient, Unavailable
from .streaks import Streaks

# A failure costs one slot and this many successes earn one, so a failure rate under a fifth costs little speed.
SUCCESSES_PER_SLOT = 4
MOST_SUCCESSES_PER_SLOT = 128


@dataclass(frozen=True)
class Turn:
    """Orders the calls of one group, the lowest rank first. Other groups keep their places in the queue."""

    group: int = 0
    rank: int = 0


IN_ORDER = Turn()


@dataclass(frozen=True, eq=False)
class _Place:
    turn: Turn


class _Window:
    """How many calls may be in flight. A width that keeps failing is tried ever more rarely."""

    def __init__(self, ceiling: int) -> None:
        self.ceiling = self.width = max(1, ceiling)
        self._failed_width = 0
        self._caution = SUCCESSES_PER_SLOT
        self._credit = 0

    def narrow(self) -> None:
        again = self.width == self._failed_width
        self._caution = min(2 * self._caution, MOST_SUCCESSES_PER_SLOT) if again else SUCCESSES_PER_SLOT
        self._failed_width = self.width
        self.width = max(1, self.width - 1)

    def widen(self) -> None:
        self._credit += 1
        if self._credit >= (self._caution if self.width + 1 == self._failed_width else SUCCESSES_PER_SLOT):
            self._credit = 0
            self.width = min(self.ceiling, self.width + 1)


class Throttle:
    """Hands out slots, first come first served. `since` is the value of `outages` when the caller began to wait."""

    def __init__(self, concurrency: int, per_minute: int = 0) -> None:
        self.successes = 0
        self.outages = 0
        self.streaks = Streaks()  # here because the throttle is what all doors to one model share
        self._changed = threading.Condition()
        self._window = _Window(concurrency)
        self._per_minute = per_minute
        self._queue: deque[_Place] = deque()
        self._in_flight = 0
        self._last_start = float("-inf")
        self._paused_until = 0.0
        self._outage = ""

    @property
    def concurrency(self) -> int:
        """Return how many calls are allowed in flight just now."""
        return self._window.width

    def set_limits(self, concurrency: int, per_minute: int = 0) -> None:
        with self._changed:
            if max(1, concurrency) != self._window.ceiling:
                self._window = _Window(concurrency)
            self._per_minute = per_minute
            self._changed.notify_all()

    @contextmanager
    def slot(self, since: int, turn: Turn = IN_ORDER) -> Iterator[None]:
        """Hold a slot for one attempt, and learn from how it ends."""
        self._acquire(since, turn)
        try:
            yield
        except Transient as failure:
            self._slow_down(failure.retry_after, since)
            raise
        else:
            self._speed_up()
        finally:
            self._release()

    def sleep(self, seconds: float, since: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.outages != since, seconds)
            self._check(since)

    def give_up(self, reason: str) -> None:
        """Make every call that is waiting raise Unavailable. Later calls try afresh."""
        with self._changed:
            self.outages += 1
            self._outage = reason
            self._paused_until = 0.0
            self._changed.notify_all()

    def _check(self, since: int) -> None:
        if self.outages != since:
            raise Unavailable(self._outage)

    def _acquire(self, since: int, turn: Turn) -> None:
        place = _Place(turn)
        with self._changed:
            self._join(place)
            try:
                self._wait_for_turn(place, since)
            finally:
                self._queue.remove(place)
                self._changed.notify_all()
            self._in_flight += 1
            self._last_start = time.monotonic()

    def _join(self, place: _Place) -> None:
        """Join the queue, and share out the group's places by rank."""
        self._queue.append(place)
        group = {index: each for index, each in enumerate(self._queue) if each.turn.group == place.turn.group}
        for index, each in zip(group, sorted(group.values(), key=lambda each: each.turn.rank), strict=True):
            self._queue[index] = each

    def _wait_for_turn(self, place: _Place, since: int) -> None:
        while True:
            self._check(since)
            if self._queue[0] is not place or self._in_flight >= self._window.width:
                self._changed.wait()
            elif (delay := self._next_start() - time.monotonic()) > 0:
                self._changed.wait(delay)
            else:
                return

    def _next_start(self) -> float:
        spacing = 60 / self._per_minute if self._per_minute else 0.0
        return max(self._paused_until, self._last_start + spacing)

    def _release(self) -> None:
        with self._changed:
            self._in_flight -= 1
            self._changed.notify_all()

    def _speed_up(self) -> None:
        with self._changed:
            self.successes += 1
            self._window.widen()

    def _slow_down(self, retry_after: float, since: int) -> None:
        with self._changed:
            self._window.narrow()
            # Beside other calls, a refusal may only mean "not so many at once": then only the refused call waits.
            if self._in_flight == 1 and self.outages == since:
                self._paused_until = max(self._paused_until, time.monotonic() + retry_after)


_shared: dict[str, Throttle] = {}
_sharing = threading.Lock()


def shared_throttle(name: str, concurrency: int, per_minute: int = 0) -> Throttle:
    """Return the process's one throttle of that name, with these limits from now on."""
    with _sharing:
        throttle = _shared.setdefault(name, Throttle(concurrency, per_minute))
    throttle.set_limits(concurrency, per_minute)
    return throttle
