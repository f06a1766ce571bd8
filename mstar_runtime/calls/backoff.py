"""Retries a call after failures, with growing delays."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..errors import Adapted, RateLimited, Transient, Unavailable, Unreachable
from .throttle import IN_ORDER, Throttle, Turn

T = TypeVar("T")

FIRST_DELAY = 0.1
LONGEST_DELAY = 8.0
WRONG_ADDRESS_PATIENCE = 2.0


class Backoff:
    """The one retry layer: one call's attempts, until it succeeds or has lost `patience` seconds to failures."""

    def __init__(self, throttle: Throttle, patience: float, turn: Turn = IN_ORDER) -> None:
        self._turn = turn
        self._throttle = throttle
        self._patience = patience
        self._since = throttle.outages
        self._successes = throttle.successes
        self._delay = FIRST_DELAY
        self._lost = 0.0
        self._started = 0.0

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._throttle.slot(self._since, self._turn):
            self._started = time.monotonic()
            yield

    def retry(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it gets past passing failures. It must do its sending inside `slot()`."""
        while True:
            try:
                return attempt()
            except Adapted:
                continue
            except Transient as failure:
                self._wait_after(failure)

    def _wait_after(self, failure: Transient) -> None:
        self._count(failure)
        never_reached = isinstance(failure, Unreachable) and not self._throttle.successes
        patience = min(self._patience, WRONG_ADDRESS_PATIENCE) if never_reached else self._patience
        if self._lost >= patience or failure.retry_after > 2 * patience:
            self._throttle.give_up(str(failure))
            raise Unavailable(str(failure)) from None
        delay = max(failure.retry_after, min(self._delay * random.uniform(0.5, 1), patience - self._lost))
        self._throttle.sleep(delay, self._since)
        self._lost += delay
        self._delay = min(2 * self._delay, LONGEST_DELAY)

    def _count(self, failure: Transient) -> None:
        if isinstance(failure, RateLimited) and self._throttle.successes > self._successes:
            self._lost = 0.0  # other calls get through, so this is a queue and not an outage
        self._successes = self._throttle.successes
        # A single time-out may outlast all our patience, and still deserves a few more attempts.
        self._lost += min(time.monotonic() - self._started, self._patience / 4)
