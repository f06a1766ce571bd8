"""Plays ALFWorld's games on TextWorld's engine, which is not thread-safe and so runs in a pool of child processes."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.environments.base import Game, State
from formats.records import CaseRecord
from mstar_runtime.errors import RequestFault, Unavailable

ENGINES = 6
IDLE_SECONDS = 60

_idle: list["_Engine"] = []
_seats = threading.BoundedSemaphore(ENGINES)
_lock = threading.Lock()


class _Engine:
    def __init__(self) -> None:
        script = Path(__file__).with_name("alfworld_engine.py")
        environment = {
            name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH") if name in os.environ
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(script)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
            text=True,
        )
        self.game: dict[str, Any] = {}
        self.retirement: threading.Timer | None = None

    def start(self) -> State:
        return self._ask({"game": self.game})

    def step(self, command: str) -> State:
        return self._ask({"command": command})

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()

    def _ask(self, order: dict[str, Any]) -> State:
        assert self.process.stdout is not None
        try:
            print(json.dumps(order), file=self.process.stdin, flush=True)
            answer = json.loads(self.process.stdout.readline())
        except (OSError, ValueError):
            raise Unavailable(
                "ALFWorld's engine has stopped. Check that the alfworld extra is installed whole."
            ) from None
        if "error" in answer:
            raise RequestFault(f"The game cannot be played: {answer['error']}")
        return State(answer["observation"], tuple(answer["commands"]), answer["won"])


class Alfworld:
    max_steps = 50

    @contextmanager
    def open(self, case: CaseRecord) -> Iterator[Game]:
        if not (find_spec("textworld") and find_spec("alfworld")):
            raise Unavailable(
                "ALFWorld needs an extra. Install it with `./run install-alfworld`, or pip install 'mstar[alfworld]'."
            )
        with _seats:
            with _lock:
                engine = _idle.pop() if _idle else _Engine()
            if engine.retirement:
                engine.retirement.cancel()
            engine.game = dict(case.extra)
            try:
                yield engine
            except BaseException:
                engine.close()
                raise
            _park(engine)


def _park(engine: _Engine) -> None:
    """Keep the engine for the next game, and close it if none comes in IDLE_SECONDS."""
    engine.retirement = threading.Timer(IDLE_SECONDS, _retire, [engine])
    engine.retirement.daemon = True
    engine.retirement.start()
    with _lock:
        _idle.append(engine)


def _retire(engine: _Engine) -> None:
    with _lock:
        if engine in _idle:
            _idle.remove(engine)
            engine.close()
