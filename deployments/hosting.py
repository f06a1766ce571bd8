"""Serves deployments from this process, and keeps them as the database says.

A request reads only what is in memory. One thread follows the database, and another reports to it, so that a long
write delays no switch and no token. The memories work on the serving runtime's threads, and never on the pages'.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from django.db import Error as DatabaseError
from django.db import connection
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from deployments.models import PREFIX, Deployment
from mstar_runtime.serving.cli import MAX_BYTES
from mstar_runtime.serving.memory import OPEN_SCOPES
from mstar_runtime.serving.server.gate import failure

if TYPE_CHECKING:
    from deployments.hosted import Hosted

logger = logging.getLogger(__name__)
SECONDS = 1.0  # between two looks at the database
SPACING = 0.1  # at the least, however many requests ask for a look
LOOK_SECONDS, OPEN_SECONDS = 10, 30  # that a request waits for a look, and for a first version to open


class Host:
    """Serves every deployment, or `only` one, while it is entered."""

    def __init__(
        self,
        only: Deployment | None = None,
        *,
        max_bytes: int = MAX_BYTES,
        max_open_scopes: int = OPEN_SCOPES,
        any_scope: bool = False,
    ) -> None:
        self._only, self._max_bytes, self._room, self._any_scope = only, max_bytes, max_open_scopes, any_scope
        self.hosted: dict[str, Hosted] = {}  # by key
        self._looked = 0.0  # when the last finished look began
        self._look_now, self._stopped = threading.Event(), threading.Event()
        duties = [(self.follow, self._look_now), (self.report, self._stopped)]
        if not only:  # the pages' process watches, so that the others spend their time on requests
            duties.append((self.watch, self._stopped))
        self._threads = [
            threading.Thread(target=self._repeat, args=duty, name="deployments", daemon=True) for duty in duties
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._look_now.set()
        for thread in self._threads:
            thread.join(LOOK_SECONDS)
        for hosted in self.hosted.values():
            hosted.close(SECONDS)
            _attempt(hosted.sign_off)

    def before(self, pages: ASGIApp) -> ASGIApp:
        """Return an application that answers under each deployment's path, and leaves the rest to `pages`."""

        async def application(scope: Scope, receive: Receive, send: Send) -> None:
            ours = scope["type"] == "http" and scope["path"].startswith(PREFIX)
            await (self if ours else pages)(scope, receive, send)

        return application

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer under a deployment's path. A host of one deployment also answers at the root."""
        if scope["type"] != "http":
            return
        if self._only and not scope["path"].startswith(PREFIX):
            key = self._only.key
        else:
            key, _, rest = scope["path"].removeprefix(PREFIX).partition("/")
            scope = {**scope, "path": f"/{rest}", "root_path": PREFIX + key}
        hosted = await self._ready(key, Headers(scope=scope).get("authorization", ""))
        await (hosted or failure(404, "There is no deployment at this address."))(scope, receive, send)

    def follow(self) -> None:
        began = time.monotonic()
        rows = Deployment.objects.select_related("entry", "account", "live__entry", "live__program")
        wanted = {each.key: each for each in (rows.filter(pk=self._only.pk) if self._only else rows)}
        for key in self.hosted.keys() - wanted.keys():
            threading.Thread(target=self.hosted.pop(key).close, daemon=True).start()
        for deployment in wanted.values():
            _attempt(self._follow_one, deployment)
        self._looked = began

    def report(self) -> None:
        for hosted in list(self.hosted.values()):
            _attempt(hosted.report)

    def watch(self) -> None:
        for hosted in list(self.hosted.values()):
            _attempt(hosted.watcher.look, hosted.deployment)

    def _follow_one(self, deployment: Deployment) -> None:
        from deployments.hosted import Hosted  # FastAPI and MCP are slow to import, and most starts need neither

        if deployment.key not in self.hosted:
            self.hosted[deployment.key] = Hosted(deployment, self._max_bytes, self._room, any_scope=self._any_scope)
        self.hosted[deployment.key].follow(deployment)

    async def _ready(self, key: str, authorization: str) -> "Hosted | None":
        """Return the deployment. If it, its first version or the token is new to us, look at the database first."""
        hosted, secret = self.hosted.get(key), authorization.encode("latin-1").partition(b" ")[2].strip()
        if hosted and hosted.switch.live and (not secret or hosted.accepts(secret)):
            return hosted
        asked = time.monotonic()
        self._look_now.set()
        await _until(lambda: self._looked >= asked, LOOK_SECONDS)
        if found := self.hosted.get(key):
            await _until(lambda: bool(found.switch.live) or not found.opening, OPEN_SECONDS)
        return found

    def _repeat(self, duty: Callable[[], None], wake: threading.Event) -> None:
        while not self._stopped.is_set():
            _attempt(duty)
            self._stopped.wait(SPACING)
            wake.wait(SECONDS - SPACING)
            if wake is self._look_now:
                wake.clear()
        connection.close()


def _attempt(duty: Callable[..., None], *arguments: object) -> None:
    """Do a duty, and log its failure. What is open goes on serving, and the next round tries again."""
    try:
        duty(*arguments)
    except DatabaseError as error:
        logger.warning("A deployment cannot use the database: %s", error)
        connection.close()
    except Exception:
        logger.exception("A deployment's host failed, and goes on")


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
