"""The requests with which open pages read themselves again.

A hint makes all pages of a run ask at once, so they queue here for a few renderers, apart from people's clicks. Those
that queue for the same address share one rendering, where its view allows that.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.http import parse_cookie

from mstar_site.web.renderer import Message, Renderer
from teams.audiences import AUDIENCE_HEADER, sessions_in

AT_ONCE = 2  # rendering holds the interpreter, so more would only make each one slower

Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]
Address = tuple[str, bytes]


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
        self._idle = [Renderer() for _ in range(AT_ONCE)]
        self._gathering: dict[Address, _Batch] = {}
        self._rendering: dict[Address, _Batch] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET" or b"x-live" not in dict(scope["headers"]) or not scope["query_string"].isascii():
            await self._pages(scope, receive, send)
            return
        for message in await self._response(scope):
            await send(message)

    def close(self) -> None:
        for renderer in self._idle:
            renderer.close()

    async def _response(self, scope: Message) -> list[Message]:
        address, session = (scope["path"], scope["query_string"]), _session_of(scope)
        while address in self._gathering:
            batch = self._gathering[address]
            batch.followers.add(session)
            await batch.done.wait()
            if session in batch.entitled:
                return batch.response
            if not batch.response:
                async with self._turn() as renderer:
                    return await renderer.render(scope)
        return await self._lead(address, scope)

    async def _lead(self, address: Address, scope: Message) -> list[Message]:
        batch = self._gathering[address] = _Batch()
        try:
            if earlier := self._rendering.get(address):  # so that one address never takes every turn
                await earlier.done.wait()
            async with self._turn() as renderer:
                # Whoever asks from now on may know of a change that this rendering misses.
                self._rendering[address] = self._gathering.pop(address)
                response = await renderer.render(scope)
                if batch.followers and (audience := _audience_of(response)):
                    batch.entitled = await renderer.call(lambda: sessions_in(audience, batch.followers))
                    batch.response = _without_cookies(response)
            return response
        finally:
            for batches in (self._gathering, self._rendering):
                if batches.get(address) is batch:
                    del batches[address]
            batch.done.set()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Renderer]:
        async with self._turns:
            renderer = self._idle.pop()
            try:
                yield renderer
            finally:
                self._idle.append(renderer)


def _session_of(scope: Message) -> str:
    cookies = parse_cookie(dict(scope["headers"]).get(b"cookie", b"").decode("latin-1"))
    key = cookies.get(settings.SESSION_COOKIE_NAME, "")
    return key if key.isalnum() else ""


def _audience_of(response: list[Message]) -> str:
    return next((value.decode() for name, value in response[0]["headers"] if name.decode() == AUDIENCE_HEADER), "")


def _without_cookies(response: list[Message]) -> list[Message]:
    start, *body = response
    return [start | {"headers": [pair for pair in start["headers"] if pair[0].lower() != b"set-cookie"]}, *body]
