"""Starts and ends guests, through this process's one fork server."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

from ..analysis import vector_stores
from ..errors import SandboxUnavailable, Unapproved
from . import trust
from .trust import UNSAFE_SETTING
from .wire import Wire

START_SECONDS = 120

_BOOTSTRAP = (
    "import importlib, json, sys; package, path, handle, confined = json.loads(sys.argv.pop()); sys.path[:] = path; "
    "importlib.import_module(package + '.forkserver').main(handle, confined)"
)
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
    # These keep the threads, and so the address space that they reserve, few.
    "MALLOC_ARENA_MAX": "2",
    "OPENBLAS_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "TOKIO_WORKER_THREADS": "2",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # macOS would abort a guest that first uses a system framework
}


@cache
def sandbox_problem() -> str:
    """Return why this system cannot confine a program, or ""."""
    if os.name != "posix":
        return "the sandbox needs Linux; on Windows, use WSL 2"
    from .confine import problem

    return problem()


def unconfined() -> bool:
    """Tell whether every program runs with no sandbox. The setting never turns off a sandbox that works."""
    return bool(sandbox_problem()) and os.environ.get(UNSAFE_SETTING) == "1"


def may_run(source: str) -> bool:
    return not sandbox_problem() or unconfined() or trust.trusted(source)


class _Server:
    def __init__(self) -> None:
        self._control, theirs = _socket_pair()
        self._control.settimeout(START_SECONDS)
        self._lock = threading.Lock()
        self.owner = os.getpid()
        root = Path(__file__).parents[__name__.count(".")]
        path = [str(root), *(str(Path(entry).resolve()) for entry in sys.path if entry)]
        settings = json.dumps([__package__, path, theirs.fileno(), not sandbox_problem()])
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, settings],
                env=_ENVIRONMENT | {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the host, which would take a killed guest for a bad program
            )

    def order(self, message: dict[str, Any], handles: list[int]) -> int:
        with self._lock:
            try:
                socket.send_fds(self._control, [json.dumps(message).encode()], handles)
                return int(self._control.recv(64))
            except (OSError, ValueError):
                self.process.kill()
                self.process.wait()
                raise SandboxUnavailable("The process that starts sandboxes has stopped. Try again.") from None


@dataclass(frozen=True)
class Guest:
    wire: Wire
    pid: int
    server: _Server

    def end(self) -> int:
        """Kill the guest if need be, and return its exit code. After a fork, only the parent may kill it."""
        if self.server.owner != os.getpid():
            self.wire.socket.close()
            return 0
        with suppress(OSError):
            self.wire.socket.shutdown(socket.SHUT_RDWR)
        self.wire.socket.close()
        try:
            return self.server.order({"end": self.pid}, [])
        except SandboxUnavailable:  # the fork server was killed, and the guest ends on finding its socket closed
            return -signal.SIGKILL


_server: _Server | None = None
_starting = threading.RLock()
_sockets: WeakSet[socket.socket] = WeakSet()


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    with _starting:
        pair = socket.socketpair()
        _sockets.update(pair)
    return pair


def _disown() -> None:
    """Close a forked child's copies of the sockets, so that it can neither talk to a guest nor keep one alive."""
    global _server, _starting
    for each in list(_sockets):
        each.close()
    if _server:
        _server.process.returncode = 0  # not this process's child, so there is nothing to wait for
    _server, _starting = None, threading.RLock()


if hasattr(os, "register_at_fork"):
    # Held across a fork, so that the child inherits no socket or pipe that is not yet on record.
    os.register_at_fork(
        before=lambda: _starting.acquire(), after_in_parent=lambda: _starting.release(), after_in_child=_disown
    )


def _running_server() -> _Server:
    global _server
    if os.name != "posix":
        raise SandboxUnavailable(f"Programs cannot run here: {sandbox_problem()}.")
    with _starting:
        if _server is None or _server.owner != os.getpid() or _server.process.poll() is not None:
            _server = _Server()
        return _server


def warm_up() -> None:
    """Pay for the fork server's start before a program waits for it."""
    with suppress(SandboxUnavailable):
        _running_server().order({"stores": ["index"]}, [])


def launch(*, memory_bytes: int, source: str = "") -> Guest:
    """Start a guest, or refuse a program that may not run. Every program's guest starts here."""
    if not may_run(source):
        remedy = trust.register.remedy.format(sha256=trust.sha256_of(source))
        raise Unapproved(f"This program is not approved, and cannot be confined here: {sandbox_problem()}. {remedy}")
    server = _running_server()
    ours, theirs = _socket_pair()
    with theirs:
        pid = server.order({"stores": vector_stores(source), "memory_bytes": memory_bytes}, [theirs.fileno()])
    guest = Guest(Wire(ours), pid, server)
    try:
        problem = guest.wire.receive(START_SECONDS)["problem"]
    except (EOFError, OSError):
        problem = "its process ended at once"
    if problem:
        guest.end()
        raise SandboxUnavailable(f"The sandbox could not be set up: {problem}.")
    return guest
