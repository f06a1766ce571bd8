"""What every request passes first: the token, and then the limit on its size."""

import hmac
from asyncio import CancelledError
from collections.abc import Callable, Collection, Mapping
from functools import partial
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...text import clean, shorten

Token = str | Callable[[bytes], bool]  # the one secret, or a check of what a client sent
_RENAMED = {413: "too_large", 422: "unprocessable_entity"}  # their phrases differ between versions of Python


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    code = _RENAMED.get(status) or HTTPStatus(status).name.lower()
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        headers = {"Retry-After": "1", **(headers or {})}
    return JSONResponse({"error": {"code": code, "message": shorten(clean(message), 2_000)}}, status, headers)


class Gate:
    def __init__(self, app: ASGIApp, token: Token, max_bytes: int, open_paths: Collection[str]) -> None:
        self._app, self._max_bytes, self._open_paths = app, max_bytes, open_paths
        self._accepts = partial(hmac.compare_digest, token.encode()) if isinstance(token, str) else token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if scope["path"] not in self._open_paths and not self._has_token(request.headers):
            words = "Send the server's token, as Authorization: Bearer TOKEN."
            return await failure(401, words, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        try:
            body = await self._body(request)
        except ClientDisconnect:
            return None
        if body is None:
            words = f"A request may have {self._max_bytes:,} bytes. Send less, or raise the server's --max-bytes."
            return await failure(413, words)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._answer(scope, again, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Run the app, and answer in the protocol's shape if a stopping server cancels it for taking too long."""
        started = False

        async def noting(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except CancelledError:
            if started:
                raise
            await failure(503, "The server is stopping. Try again.")(scope, receive, send)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").encode("latin-1").partition(b" ")
        return scheme.lower() == b"bearer" and self._accepts(given.strip())

    async def _body(self, request: Request) -> bytes | None:
        """Return the body, or None if it is too large. Starlette's own limit answers in plain text, not as we do."""
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._max_bytes:
                return None
        return bytes(body)
