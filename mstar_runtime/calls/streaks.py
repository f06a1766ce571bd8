"""Notices when many different requests get the same refusal."""

import re
import threading

MANY = 8


def wording(refusal: Exception) -> str:
    """Without its counts and ids, which differ from one request to the next."""
    return re.sub(r"[\w-]*\d[\w.,-]*", "#", str(refusal))


class Streaks:
    """For each stage, the requests that were refused since its last reply."""

    def __init__(self) -> None:
        self._refused: dict[str, dict[str, set[str]]] = {}
        self._lock = threading.Lock()

    def answered(self, stage: str) -> None:
        with self._lock:
            self._refused.pop(stage, None)

    def refused(self, stage: str, key: str, refusal: Exception) -> int:
        """How many different requests have now had this refusal."""
        with self._lock:
            keys = self._refused.setdefault(stage, {}).setdefault(wording(refusal), set())
            if len(keys) < MANY:
                keys.add(key)
            return len(keys)
