"""A thread that renders pages, and keeps its database connection.

Django gives each ASGI request a new thread and a new connection. On PostgreSQL that is a new server process with cold
caches, which doubles the database's work for a run's page.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from typing import Any, TypeVar

from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import close_old_connections, connection

Message = dict[str, Any]
Result = TypeVar("Result")


class Renderer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "renderer", initializer=_keep_the_connection)
        self._handler = BaseHandler()
        self._handler.load_middleware()

    async def render(self, scope: Message) -> list[Message]:
        """Return the whole response to a GET as ASGI messages, so that a slow reader does not hold the thread."""
        return await self.call(lambda: self._messages(scope))

    async def call(self, function: Callable[[], Result]) -> Result:
        def work() -> Result:
            close_old_connections()  # so that one that the server has dropped is replaced
            return function()

        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def close(self) -> None:
        self._thread.submit(lambda: connection.close())
        self._thread.shutdown()

    def _messages(self, scope: Message) -> list[Message]:
        response = self._handler.get_response(ASGIRequest(scope, BytesIO()))
        cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
        headers = [(name.encode(), value.encode("latin-1")) for name, value in (*response.items(), *cookies)]
        body = b"".join(response)
        response.close()
        return [
            {"type": "http.response.start", "status": response.status_code, "headers": headers},
            {"type": "http.response.body", "body": body},
        ]


def _keep_the_connection() -> None:
    """Keep this thread's connection open. The settings are copied, since all threads' connections share them."""
    connection.settings_dict = connection.settings_dict | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
