"""Gives each kind of request its own threads, places and deadline, so that a stuck kind stops no other."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from starlette.requests import Request

from ..running.background import Background
from .protocol import MAX_TIMEOUT

P = ParamSpec("P")
T = TypeVar("T")


class Busy(Exception):
    """A request found no place, or did not finish in time."""


class Lane:
    """Takes up to `places` requests of this process at once, and refuses any more without a wait."""

    def __init__(self, places: int, threads: int, seconds: float) -> None:
        self._places, self._threads, self._seconds = threading.Semaphore(places), Background(threads), seconds

    def __call__(self, handler: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
        """Make a blocking handler run in this lane."""

        @wraps(handler)
        async def in_lane(*arguments: P.args, **options: P.kwargs) -> T:
            return await self.run(partial(handler, *arguments, **options))

        return in_lane

    async def run(self, work: Callable[[], T], only_for: Request | None = None) -> T:
        """Return the work's result, or raise Busy. Give it up if the client of `only_for` disconnects."""
        if not self._places.acquire(blocking=False):
            raise Busy("The server is overloaded, and did nothing with this request. Try again.")
        working = asyncio.ensure_future(self._threads.awaited(work))
        tasks = [working, asyncio.ensure_future(_disconnect(only_for))] if only_for else [working]
        try:
            await asyncio.wait(tasks, timeout=self._seconds, return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise Busy(f"The request did not finish in {self._seconds:g} seconds, though it still may. Try again.")
            return working.result()
        finally:
            self._places.release()
            for task in tasks:
                task.cancel()


async def _disconnect(request: Request) -> Any:
    while (await request.receive())["type"] != "http.disconnect":
        pass


recalls = Lane(places=256, threads=256, seconds=MAX_TIMEOUT + 60)  # none queues, and each keeps its own timeout
storage = Lane(places=256, threads=32, seconds=60)
health = Lane(places=256, threads=4, seconds=2)
