"""The requests with which open pages read themselves again.

A hint makes all pages of a run ask at once. Each request takes a thread and a database connection, so they queue here,
apart from people's clicks. Those that queue for the same address share one rendering, where its view allows that.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings
from django.http import parse_cookie

from teams.audiences import AUDIENCE_HEADER, sessions_in

AT_ONCE = 2  # rendering holds the interpreter, so more would only make each one slower

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]


@dataclass
class _Batch:
    followers: set[str] = field(default_factory=set)  # their sessions' keys
    entitled: set[str] = field(default_factory=set)
    response: list[Message] = field(default_factory=list)  # stays empty unless it may be shared
    done: asyncio.Event = field(default_factory=asyncio.Event)


class QueuedReloads:
    def __init__(self, pages: Application) -> None:
        self._pages = pages
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._batches: dict[tuple[str, bytes], _Batch] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET" or b"x-live" not in dict(scope["headers"]):
            await self._pages(scope, receive, send)
            return
        for message in await self._response(scope, receive):
            await send(message)

    async def _response(self, scope: Message, receive: Receive) -> list[Message]:
        address, session = (scope["path"], scope["query_string"]), _session_of(scope)
        while batch := self._batches.get(address):
            batch.followers.add(session)
            await batch.done.wait()
            if session in batch.entitled:
                return batch.response
            if not batch.response:
                async with self._turns:
                    return await self._render(scope, receive)
        return await self._lead(address, scope, receive)

    async def _lead(self, address: tuple[str, bytes], scope: Message, receive: Receive) -> list[Message]:
        batch = self._batches[address] = _Batch()
        try:
            async with self._turns:
                del self._batches[address]  # whoever asks from now on may know of a change that this rendering misses
                response = await self._render(scope, receive)
            if batch.followers and (audience := _audience_of(response)):
                batch.entitled = await database_sync_to_async(sessions_in)(audience, batch.followers)
                batch.response = _without_cookies(response)
            return response
        finally:
            if self._batches.get(address) is batch:
                del self._batches[address]
            batch.done.set()

    async def _render(self, scope: Message, receive: Receive) -> list[Message]:
        """In full before any is sent, so that a slow reader does not hold a turn."""
        messages = []

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._pages(scope, receive, keep)
        return messages


def _session_of(scope: Message) -> str:
    cookies = parse_cookie(dict(scope["headers"]).get(b"cookie", b"").decode("latin-1"))
    key = cookies.get(settings.SESSION_COOKIE_NAME, "")
    return key if key.isalnum() else ""


def _audience_of(response: list[Message]) -> str:
    if len(response) < 2 or response[-1].get("more_body"):  # its reader left before the end
        return ""
    return next((value.decode() for name, value in response[0]["headers"] if name.decode() == AUDIENCE_HEADER), "")


def _without_cookies(response: list[Message]) -> list[Message]:
    start, *body = response
    return [start | {"headers": [pair for pair in start["headers"] if pair[0].lower() != b"set-cookie"]}, *body]
