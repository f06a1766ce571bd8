"""A clean process that forks one guest for each memory, so that none pays for Python's start or a store's import."""

import gc
import importlib
import json
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import confine, guest, seccomp
from .wire import Wire


class ForkServer:
    def __init__(self, control: socket.socket, confined: bool) -> None:
        self._control = control
        self._confined = confined
        self._ruleset: int | None = None
        self._children: set[int] = set()

    def serve(self) -> None:
        """Start and end guests as the host orders, until the host is gone."""
        with suppress(OSError):
            while (received := socket.recv_fds(self._control, 1024, 1))[0]:
                order, handles = json.loads(received[0]), received[1]
                answer = self._end(order["end"]) if "end" in order else self._start(order, handles)
                self._control.sendall(json.dumps(answer).encode())
        for pid in list(self._children):
            self._end(pid)

    def _start(self, order: dict[str, Any], handles: list[int]) -> int:
        for store in order["stores"]:
            self._import(f"{__package__}.{store}")
        if self._confined and self._ruleset is None:
            self._ruleset = confine.file_rules()
            seccomp.shared_filter()  # built here, so that no guest has to
        if not handles:
            return 0
        gc.freeze()  # or a guest's collector would touch, and so copy, all the pages that it shares
        if (pid := os.fork()) == 0:
            try:
                self._become_guest(Wire(socket.socket(fileno=handles[0])), order["memory_bytes"])
            finally:
                os._exit(1)
        os.close(handles[0])
        self._children.add(pid)
        return pid

    def _import(self, module: str) -> None:
        if module in sys.modules:
            return
        with suppress(ImportError):  # a package exported without its library; a program that needs it will say so
            importlib.import_module(module)
            if self._ruleset is not None:
                os.close(self._ruleset)
                self._ruleset = None

    def _become_guest(self, wire: Wire, memory_bytes: int) -> None:
        try:
            self._control.close()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            confine.limit(memory_bytes)
            if self._ruleset is not None:
                confine.lock_down(self._ruleset)
        except OSError:
            wire.send({"problem": traceback.format_exc(limit=0).strip()})
            return
        wire.send({"problem": ""})
        guest.serve(wire)

    def _end(self, pid: int) -> int:
        """Kill a guest, and return its exit code. It is reaped only here, so its id cannot have been reused."""
        self._children.remove(pid)
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main(handle: int, confined: bool) -> None:
    os.chdir(Path(__file__).parent)  # unreadable to a guest, and free of the `.env` that Chroma would load
    ForkServer(socket.socket(fileno=handle), confined).serve()
