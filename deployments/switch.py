"""Stands in for one memory before the server, and passes each call to the version that its scope is on."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from deployments.models import Canary
from deployments.tallies import Tallies
from mstar_runtime.serving.cli import CLOSE_SECONDS
from mstar_runtime.serving.failures import JournalError
from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.running.reading import Recalled
from mstar_runtime.serving.server import statuses
from programs.models import Version


@dataclass(eq=False)
class Running:
    """A version that is open in this process."""

    version: Version
    memory: ServedMemory
    settings: object  # all that it was opened with, so that a change opens it again
    calls: int = 0  # in flight


class Switch:
    """Has the methods of a `ServedMemory` that its server calls. A call ends on the version that it began on."""

    scope = None  # it is held to none

    def __init__(self, tallies: Tallies) -> None:
        self.live: Running | None = None
        self.candidate: Running | None = None
        self._canary: Canary | None = None
        self._tallies = tallies
        self._changed = threading.Condition()

    @property
    def version(self) -> str:
        return live.memory.version if (live := self.live) else ""

    def running(self, version: Version | None) -> Running | None:
        return next((each for each in (self.live, self.candidate) if each and each.version == version), None)

    def turn(self, live: Running | None, candidate: Running | None, canary: Canary | None) -> list[Running]:
        """Send new calls to these versions. Return those that get no more, for `retire`."""
        with self._changed:
            before = {self.live, self.candidate}
            self.live, self.candidate, self._canary = live, candidate, canary
        return [each for each in before - {live, candidate} if each]

    def retire(self, running: Running, seconds: float | None = None) -> None:
        """Close a version once its calls have ended, or after `seconds`."""
        with self._changed:
            self._changed.wait_for(lambda: not running.calls, seconds)
        running.memory.close(CLOSE_SECONDS)

    def recall(self, question: Any, scope: Any, **options: Any) -> Recalled:
        with self._request(scope) as running:
            started = time.monotonic()
            found = running.memory.recall(question, scope, **options)
            milliseconds = 1_000 * (time.monotonic() - started)
            self._tallies.add_recall(running.version.number, milliseconds, degraded=bool(found.degraded))
            return found

    def write(self, text: Any, scope: Any, **options: Any) -> str:
        with self._request(scope) as running:
            written = running.memory.write(text, scope, **options)
            self._tallies.add(running.version.number, writes=1)
            return written

    def update(self, episode: Any, text: Any, scope: Any, **options: Any) -> None:
        with self._request(scope) as running:
            running.memory.update(episode, text, scope, **options)

    def forget(self, scope: Any, **options: Any) -> bool:
        with self._request(scope) as running:
            return running.memory.forget(scope, **options)

    def feedback(self, *arguments: Any, **options: Any) -> None:
        with self._request() as running:
            running.memory.feedback(*arguments, **options)

    def episodes(self, scope: Any, **options: Any) -> Any:
        with self._request(scope) as running:
            return running.memory.episodes(scope, **options)

    def scopes(self, **options: Any) -> list[str]:
        with self._request() as running:
            return running.memory.scopes(**options)

    def export(self, scope: Any) -> dict[str, Any]:
        with self._request(scope) as running:
            return running.memory.export(scope)

    def check(self) -> None:
        with self._lent(None) as running:
            running.memory.check()

    @contextmanager
    def _request(self, scope: object = None) -> Iterator[Running]:
        """Lend the scope's version for one request, and count that."""
        with self._lent(scope) as running:
            failed = False
            try:
                yield running
            except Exception as error:
                failed = not isinstance(error, statuses.EXPECTED) or statuses.status_of(error) >= 500
                raise
            finally:
                self._tallies.add(running.version.number, requests=1, errors=failed)

    @contextmanager
    def _lent(self, scope: object) -> Iterator[Running]:
        with self._changed:
            on_trial = scope is not None and self._canary and self._canary.takes(str(scope))
            running = self.candidate if on_trial and self.candidate else self.live
            if running is None:
                raise JournalError("No version of this deployment is running here. Its page says why.")
            running.calls += 1
        try:
            yield running
        finally:
            with self._changed:
                running.calls -= 1
                self._changed.notify_all()
