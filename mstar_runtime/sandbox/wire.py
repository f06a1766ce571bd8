"""Sends JSON messages over a socket, each behind its length. Never pickle: the far end may run anyone's code."""

import json
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .stopwatch import Stopwatch

MAX_MESSAGE_BYTES = 256 * 1024**2


class Garbled(ValueError):
    pass


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: dict[str, Any], watch: Stopwatch | None = None) -> None:
        body = json.dumps(message).encode()
        data = memoryview(len(body).to_bytes(4) + body)
        while data:
            data = data[self._transfer(partial(self.socket.send, data), watch) :]

    def receive(self, seconds: float | None = None, watch: Stopwatch | None = None) -> dict[str, Any]:
        """Read a message. Raise EOFError if the far end is gone, TimeoutError after `seconds`, or Garbled."""
        deadline = None if seconds is None else time.monotonic() + seconds
        size = int.from_bytes(self._read(4, deadline, watch))
        if size > MAX_MESSAGE_BYTES:
            raise Garbled("a message is too large")
        body = self._read(size, deadline, watch)
        try:
            message = json.loads(body)
        except (ValueError, RecursionError):
            raise Garbled("a message is not JSON") from None
        if not isinstance(message, dict):
            raise Garbled("a message is not an object")
        return message

    def _read(self, size: int, deadline: float | None, watch: Stopwatch | None) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if deadline is not None:
                self.socket.settimeout(max(deadline - time.monotonic(), 1e-3))
            chunk = self._transfer(partial(self.socket.recv, min(size - len(data), 1024**2)), watch)
            if not chunk:
                raise EOFError
            data += chunk
        return data

    def _transfer(self, transfer: Callable[[], Any], watch: Stopwatch | None) -> Any:
        return watch.wait(self.socket, transfer) if watch else transfer()
