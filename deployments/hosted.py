"""One deployment in one process: its server, its tokens, and the versions that it has open."""

import asyncio
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, cast

from django.db import connection
from django.db.models.functions import Now
from django.utils import timezone
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from deployments import metrics, stores
from deployments.models import Canary, Deployment, Process
from deployments.switch import Running, Switch
from deployments.tallies import Tallies
from deployments.watching import Watcher
from mstar_runtime.errors import ModelError
from mstar_runtime.serving import cli
from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.server.http import app_for
from mstar_runtime.serving.server.lanes import Busy
from programs.models import Version
from teams.accounts import hash_token
from teams.errors import Refused

logger = logging.getLogger(__name__)
RETRY_SECONDS = 3  # after a version failed to open
REMEMBERED = timedelta(hours=1)  # for which a killed process stays listed
EXPECTED = (Refused, ModelError, *cli.REFUSALS)


@dataclass(frozen=True)
class _Wanted:
    version: Version
    settings: object
    open: Callable[[], ServedMemory] = field(compare=False)


class Hosted:
    def __init__(self, deployment: Deployment, max_bytes: int, max_open_scopes: int, *, any_scope: bool) -> None:
        self.deployment, self.problem = deployment, ""
        self._room, self._tallies = max_open_scopes, Tallies()
        self.switch, self.watcher = Switch(self._tallies), Watcher()
        self._tokens: dict[str, datetime | None] = {}  # when each hash expires
        self._opener: threading.Thread | None = None
        self._retry_at, self._closed = 0.0, False
        self._turning = threading.Lock()
        self._process: int | None = None
        self._mcp: tuple[asyncio.Task[None], asyncio.Event] | None = None
        self.app = app_for(cast(ServedMemory, self.switch), self.accepts, max_bytes, any_scope=any_scope)
        self.app.add_route("/metrics", lambda _: metrics.respond(self.deployment), include_in_schema=False)
        self.app.add_exception_handler(Busy, partial(self._overloaded, self.app.exception_handlers[Busy]))

    @property
    def opening(self) -> bool:
        return bool(self._opener and self._opener.is_alive())

    def accepts(self, secret: bytes) -> bool:
        if (key := hash_token(secret.decode("latin-1"))) not in (tokens := self._tokens):
            return False
        expires = tokens[key]
        return expires is None or timezone.now() < expires

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/mcp":
            await self._start_mcp()
        await self.app(scope, receive, send)

    def follow(self, deployment: Deployment) -> None:
        """Take up the deployment's tokens, and switch to what it should run, or else begin to open that."""
        self.deployment = deployment
        self._tokens = dict(deployment.tokens.values_list("token_hash", "expires_at"))
        if self.opening or not deployment.live:
            return
        canary = trial if (trial := deployment.canary) and trial.started else None
        live = self._wanted(deployment.live)
        candidate = self._wanted(canary.candidate) if canary else None
        # Until the right version is open, the one that runs goes on.
        on_trial = self._running(candidate) or self.switch.running(canary.candidate if canary else None)
        self._turn(self._running(live) or self.switch.live, on_trial, canary)
        missing = [each for each in (live, candidate) if each and not self._running(each)]
        if not missing and live and (candidate or not canary):
            self.problem = ""
        elif live and missing and time.monotonic() >= self._retry_at:
            self._opener = threading.Thread(target=self._open, args=(live, candidate, canary), daemon=True)
            self._opener.start()

    def report(self) -> None:
        """Save the tallies, and what this process runs."""
        self._tallies.flush(self.deployment)
        live, candidate = (each and each.version for each in (self.switch.live, self.switch.candidate))
        state = {"live": live, "candidate": candidate, "problem": self.problem, "seen_at": Now()}
        rows = Process.objects.filter(deployment=self.deployment)
        if not (self._process and rows.filter(pk=self._process).update(**state)):
            rows.filter(seen_at__lt=timezone.now() - REMEMBERED).delete()
            here = {"deployment": self.deployment, "host": socket.gethostname()[:200], "pid": os.getpid()}
            self._process = Process.objects.create(**here, **state).pk

    def close(self, seconds: float | None = None) -> None:
        """Close its versions, after waiting `seconds` for their calls."""
        with self._turning:
            self._closed = True
            retired = self.switch.turn(None, None, None)
        for running in retired:
            self.switch.retire(running, seconds)
        if self._mcp and not (task := self._mcp[0]).done():
            task.get_loop().call_soon_threadsafe(task.cancel)

    def sign_off(self) -> None:
        self._tallies.flush(self.deployment)
        Process.objects.filter(pk=self._process or 0).delete()

    def _wanted(self, version: Version) -> _Wanted | None:
        """Read from the database all that is needed to open a version, or else note what it lacks."""
        deployment = self.deployment
        try:
            kind, store = (
                stores.memory_class(deployment, version, count_call=self._tallies.add_call),
                stores.location(deployment),
            )
        except EXPECTED as error:
            self._failed(version, error)
            return None
        counted = type("Memory", (kind,), {"_heard": staticmethod(self._tallies.add_feedback)})
        options = stores.options(deployment)
        settings = (kind.version, kind.choose(), store, options)
        return _Wanted(version, settings, partial(counted, store, max_open_scopes=self._room, **options))

    def _running(self, wanted: _Wanted | None) -> Running | None:
        both = (self.switch.live, self.switch.candidate)
        return next((each for each in both if each and wanted and each.settings == wanted.settings), None)

    def _open(self, live: _Wanted, candidate: _Wanted | None, canary: Canary | None) -> None:
        """Open what is missing beside what runs, and switch. If the live version fails, the old one goes on."""
        try:
            if running := self._opened(live):
                self._turn(running, self._opened(candidate) if candidate else None, canary)
        finally:
            connection.close()  # with no sandbox, the program's approval was looked up

    def _opened(self, wanted: _Wanted) -> Running | None:
        if running := self._running(wanted):
            return running
        memory = None
        try:
            memory = wanted.open()
            memory.warm_up()
        except Exception as error:  # noqa: BLE001 - it is reported, and tried again
            if memory:
                memory.close(0)
            self._failed(wanted.version, error)
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None
        return Running(wanted.version, memory, wanted.settings)

    def _failed(self, version: Version, error: Exception) -> None:
        expected = isinstance(error, EXPECTED)
        problem = f"{version} cannot be opened. {error if expected else 'The log of this process says why.'}"
        if problem != self.problem:
            logger.error(problem, exc_info=None if expected else error)
        self.problem = problem

    def _turn(self, live: Running | None, candidate: Running | None, canary: Canary | None) -> None:
        with self._turning:
            retired = self.switch.turn(live, candidate, canary)
            if self._closed:
                retired += self.switch.turn(None, None, None)
        for running in retired:
            threading.Thread(target=self.switch.retire, args=(running,), daemon=True).start()

    async def _start_mcp(self) -> None:
        """Run the server's lifespan, which only MCP needs. A deployment may be made long after the process starts."""

        async def run(started: asyncio.Event) -> None:
            async with self.app.router.lifespan_context(self.app):
                started.set()
                await asyncio.Future()

        if self._mcp is None:
            started = asyncio.Event()
            self._mcp = asyncio.create_task(run(started)), started
        await self._mcp[1].wait()

    async def _overloaded(self, explain: Any, request: Request, error: Exception) -> Response:
        """Count a request that the server refused or gave up, which the switch may never have seen."""
        if live := self.switch.live:
            self._tallies.add(live.version.number, requests=1, errors=1)
        return cast(Response, await explain(request, error))
