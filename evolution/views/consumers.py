"""The socket that tells a page which lanes have changed. It carries their numbers, and nothing else."""

import random
import time
from typing import Any
from urllib.parse import parse_qs, urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib.sessions.models import Session
from django.http.request import split_domain_port, validate_host
from django.urls import re_path

from teams.models import Membership
from teams.pages import numbers
from workers import push

RECHECK_SECONDS = (30, 120)
MOST_LANES = 10


def _next_check() -> float:
    """Return when to check access again, in case a revocation was lost. It is random, to spread the sockets out."""
    return time.monotonic() + random.uniform(*RECHECK_SECONDS)


class Hints(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    teams: frozenset[int] = frozenset()

    async def connect(self) -> None:
        path = self.scope["url_route"]["kwargs"]["path"]
        if path == "ws/" and self.scope["user"].is_authenticated and self._same_origin():
            self.teams = await self._teams()
        if not self.teams:
            await self.close()
            return
        self.groups = [push.group_of(team, lane) for team in self.teams for lane in self._lanes()]
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)
        self.check_at = _next_check()
        await self.accept()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Handle a hint directly. Channels would first visit the one database thread, where all sockets would queue."""
        await (self.changed(message) if message["type"] == "changed" else super().dispatch(message))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **details: Any) -> None:
        """Ignore whatever a page sends."""

    async def changed(self, event: dict[str, Any]) -> None:
        if push.ACCESS in event["lanes"] or time.monotonic() > self.check_at:
            self.check_at = _next_check()
            if await self._teams() != self.teams:
                await self.close()
                return
        if lanes := [lane for lane in event["lanes"] if lane != push.ACCESS]:
            await self.send_json({"lanes": lanes})

    def _lanes(self) -> set[int | None]:
        """Return the lanes that the page names, as in `?lanes=3,4`. None stands for all."""
        query = parse_qs(self.scope.get("query_string", b"").decode("latin-1"), keep_blank_values=True)
        named = query.get("lanes", ["*"])[0].split(",")
        return {None} if "*" in named or len(named) > MOST_LANES else {push.ACCESS, push.INBOX, *numbers(named)}

    def _same_origin(self) -> bool:
        headers = {name.decode(): value.decode("latin-1") for name, value in self.scope["headers"]}
        origin, host = headers.get("origin", ""), headers.get("host", "")
        allowed = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
        return bool(origin) and (origin == settings.MSTAR_URL or (allowed and urlsplit(origin).netloc == host))

    @database_sync_to_async  # type: ignore[untyped-decorator]
    def _teams(self) -> frozenset[int]:
        if not Session.objects.filter(pk=self.scope["session"].session_key).exists():
            return frozenset()
        return frozenset(Membership.objects.filter(user=self.scope["user"].pk).values_list("team", flat=True))


socket_patterns = [re_path(r"^(?P<path>.*)$", Hints.as_asgi())]
