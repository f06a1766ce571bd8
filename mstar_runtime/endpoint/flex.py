"""Decides which requests go to the flex tier, which is half the price, slower, and sometimes full."""

import threading
import time

from ..chat import Request

FAIR_SECONDS = 20  # a call may take this long, plus the time to write its reply, before it counts as kept waiting
FAIR_TOKENS_A_SECOND = 20
REST_FACTOR = 10  # so waiting for flex adds about a tenth to the time of a run
REFUSALS_BEFORE_A_REST = 8  # in a row
REST_SECONDS = 60


class Flex:
    """One model's flex tier, as this process has found it.

    A request that it fails goes to the standard tier. So do all requests for a while, if it is slow or keeps failing.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failed: set[int] = set()
        self._refusals = 0
        self._rests_until = 0.0

    def takes(self, request: Request) -> bool:
        return hash(request.messages) not in self._failed and time.monotonic() >= self._rests_until

    def answered(self, seconds: float, output_tokens: int) -> None:
        with self._lock:
            self._refusals = 0
            self._rest(REST_FACTOR * (seconds - FAIR_SECONDS - output_tokens / FAIR_TOKENS_A_SECOND))

    def failed(self, request: Request, seconds: float) -> None:
        with self._lock:
            self._failed.add(hash(request.messages))
            self._refusals += 1
            self._rest(REST_FACTOR * (seconds - FAIR_SECONDS))
            if self._refusals >= REFUSALS_BEFORE_A_REST:
                self._rest(REST_SECONDS)

    def forget(self, request: Request) -> None:
        """Drop the note of a failed request, once the standard tier has answered it."""
        self._failed.discard(hash(request.messages))

    def _rest(self, seconds: float) -> None:
        self._rests_until = max(self._rests_until, time.monotonic() + seconds)
