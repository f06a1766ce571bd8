"""Notices when many different requests get the same refusal, or spend their whole output limit on reasoning."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import CutWhileReasoning, Unavailable

MANY = 8
FRUITLESS_CLIMBS = 2


def wording(refusal: Exception) -> str:
    """Return a refusal's words without its counts and ids, which differ from one request to the next."""
    return re.sub(r"[\w-]*\d[\w.,-]*", "#", str(refusal))


class Streaks:
    """Tracks, for each stage, the requests that were refused since its last reply."""

    def __init__(self) -> None:
        self._refused: dict[str, dict[str, set[str]]] = {}
        self._lock = threading.Lock()
        self._ever_answered: set[str] = set()
        self._climber = threading.Lock()
        self._fruitless = 0
        self._gave_up = (0.0, "")  # when, and why

    def answered(self, stage: str) -> None:
        with self._lock:
            self._refused.pop(stage, None)
            self._ever_answered.add(stage)

    @contextmanager
    def climbing(self, stage: str) -> Iterator[None]:
        """Guard a request's tries at ever higher output limits, which are dear.

        Until the model has once answered at this stage, they take turns, and a few that end in nothing pause the work.
        """
        asked = time.monotonic()
        with self._climber:
            if stage not in self._ever_answered:
                if asked < self._gave_up[0]:
                    raise Unavailable(self._gave_up[1])
                try:
                    yield
                except CutWhileReasoning as cut:
                    self._fruitless += 1
                    if self._fruitless % FRUITLESS_CLIMBS:
                        raise
                    self._gave_up = time.monotonic(), f"The model has given no answer yet. {cut}"
                    raise Unavailable(self._gave_up[1]) from None
                self.answered(stage)
                return
        yield

    def refused(self, stage: str, key: str, refusal: Exception) -> int:
        """Note a refusal, and return how many different requests have now had it."""
        with self._lock:
            keys = self._refused.setdefault(stage, {}).setdefault(wording(refusal), set())
            if len(keys) < MANY:
                keys.add(key)
            return len(keys)
