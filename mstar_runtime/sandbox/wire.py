"""JSON messages over a socket, each behind its length. Never pickle: the far end may run anyone's code."""

import json
import socket
import time
from typing import Any

MAX_MESSAGE_BYTES = 256 * 1024**2


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: dict[str, Any]) -> None:
        data = json.dumps(message).encode()
        self.socket.sendall(len(data).to_bytes(4) + data)

    def receive(self, seconds: float | None = None) -> dict[str, Any]:
        """Raises EOFError when the far end is gone, TimeoutError when it is late, and ValueError for nonsense."""
        deadline = None if seconds is None else time.monotonic() + seconds
        size = int.from_bytes(self._read(4, deadline))
        if size > MAX_MESSAGE_BYTES:
            raise ValueError("a message is too large")
        message = json.loads(self._read(size, deadline))
        if not isinstance(message, dict):
            raise ValueError("a message is not an object")
        return message

    def _read(self, size: int, deadline: float | None) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if deadline is not None:
                self.socket.settimeout(max(deadline - time.monotonic(), 1e-3))
            chunk = self.socket.recv(min(size - len(data), 1024**2))
            if not chunk:
                raise EOFError
            data += chunk
        return data
