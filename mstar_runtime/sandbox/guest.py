"""The sandboxed side: loads one program and serves the host's orders.

Each order runs in a thread of its own, but only one thread runs at a time. A call that waits for a model gives up
its turn, and the host decides who goes next, so overlapped reads repeat exactly. An order may bring others to do
after it, which share its thread and do not wait for the host.
"""

import base64
import importlib
import json
import queue
import sys
import threading
import traceback
import types
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from ..contract import ALLOWED_IMPORTS, ASKABLE_LIMITS, Limits
from . import compiling, declaring, snapshot
from .checkpoints import FILE_NAME, Checkpoints
from .ranking import Recorder
from .toolkit import Host, Toolkit, WrittenEpisode, share_sqlite_between_threads
from .wire import Wire

STACK_BYTES = 4 * 1024**2
MAX_READ_CHARS = 1_000_000
MAX_SOURCES = 1_000

for _name in sorted({*ALLOWED_IMPORTS, "_strptime", "unicodedata"} - {"chromadb"}):
    importlib.import_module(_name)  # extension modules need system libraries, which a guest cannot open


class _Turns(Host):
    """Runs the calls one at a time. `_over` is released when the current one ends, or waits for the host."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._over = threading.Semaphore(0)
        self._inboxes: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._logs: dict[int, list[str]] = {}
        self._sources: dict[int, dict[str, None]] = {}
        self._current = 0

    def begin(self, works: dict[int, Callable[[], Any]]) -> None:
        """Start the calls, by their numbers, one after another."""
        threading.Thread(target=self._run_all, args=(works,), daemon=True).start()
        self._over.acquire()

    def resume(self, number: int, answer: dict[str, Any]) -> None:
        self._current = number
        self._inboxes[number].put(answer)
        self._over.acquire()

    def ask(self, service: str, asked: dict[str, Any]) -> dict[str, Any]:
        inbox = self._inboxes[self._current]
        self._wire.send({"service": service, "asked": asked})
        self._over.release()
        return inbox.get()

    def log(self, text: str) -> None:
        lines = self._logs.get(self._current, [])
        if len(lines) < 100:
            lines.append(text[:2_000])

    def cite(self, episode_id: str) -> None:
        sources = self._sources.setdefault(self._current, {})
        if len(sources) < MAX_SOURCES:
            sources[episode_id] = None

    def _run_all(self, works: dict[int, Callable[[], Any]]) -> None:
        for number, work in works.items():
            self._run(number, work)
        self._over.release()

    def _run(self, number: int, work: Callable[[], Any]) -> None:
        self._current, self._inboxes[number], self._logs[number] = number, queue.SimpleQueue(), []
        try:
            ending = {"value": work()}
        except BaseException as error:  # noqa: BLE001 - SystemExit too: whatever the program raises is its result
            ending = _describe(error)
        del self._inboxes[number]
        self._wire.send({**ending, "logs": self._logs.pop(number), "sources": list(self._sources.pop(number, ()))})


def _describe(error: BaseException) -> dict[str, Any]:
    frames = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE_NAME]
    line = error.lineno if isinstance(error, SyntaxError) else frames[-1] if frames else None
    plain = isinstance(error, declaring.Breach)
    words = str(error)[:2_000] if plain else f"{type(error).__name__}: {str(error)[:2_000]}".removesuffix(": ")
    return {"error": words, "line": line, "out_of_memory": isinstance(error, MemoryError)}


class _Program:
    """Carries out the host's orders. An order's "do" names one of these methods."""

    def __init__(self, host: Host) -> None:
        self.toolkit = Toolkit(host)
        self.module = sys.modules["program"] = types.ModuleType("program")
        self.base: Any = None
        self._source = ""
        self._times: dict[str, datetime] = {}  # of the dated episodes, in the order of their writing
        self._deleted = False

    def load(self, order: dict[str, Any]) -> dict[str, Any] | None:
        """Run the source and return its declaration. A second order, with no source, makes its KnowledgeBase."""
        if "source" not in order:
            self.base = self.module.KnowledgeBase(self.toolkit)
            return None
        self._source, self.toolkit.sources = order["source"], tuple(order["granted"])
        if order["pack"]:
            code, pack = compiling.run_packed(order["pack"], vars(self.module)), ""
        else:
            code, pack = compiling.run_and_pack(self._source, vars(self.module))
        declared = declaring.declare(self.module)
        ceiling, asked = order["ceiling"], vars(Limits()) | declared["limits"]
        self.toolkit.limits = Limits(**ceiling | {name: min(asked[name], ceiling[name]) for name in ASKABLE_LIMITS})
        self._checkpoints = Checkpoints(order["source"], code, self.module, self.toolkit)
        return declared | {"pack": pack}

    def write(self, order: dict[str, Any]) -> None:
        episode = WrittenEpisode(order["id"], _time(order["time"]), order["outcome"], json.loads(order["metadata"]))
        if episode.time:
            self._times.pop(episode.id, None)
            self._times[episode.id] = episode.time
        self.toolkit.episode = episode
        self._set_clock()
        try:
            with self.toolkit.postponed.writing(more=order["more"]):
                self.base.write(declaring.build(self.module.KnowledgeItem, order["item"]), order["text"])
        finally:
            self.toolkit.episode = None

    def consolidate(self, order: dict[str, Any]) -> None:
        self._set_clock()
        if hasattr(self.base, "consolidate"):
            self.base.consolidate()

    def delete(self, order: dict[str, Any]) -> None:
        self._deleted = True
        self._times.pop(order["id"], None)
        self._set_clock()
        self.base.delete(order["id"])

    def read(self, order: dict[str, Any]) -> dict[str, Any]:
        self._set_clock(_time(order["now"]))
        self.toolkit.own_call.messages = order["messages"]
        recorder = Recorder(self._source, vars(self.module))
        self.toolkit.own_call.record_ranking = recorder if order["record"] else None
        text = self.base.read(declaring.build(self.module.Query, order["query"]))
        if not isinstance(text, str):
            raise declaring.Breach(f"`read` must return a str, not {type(text).__name__}")
        return {"text": text[:MAX_READ_CHARS], "rankings": recorder.calls}

    def read_blindly(self, order: dict[str, Any]) -> bool:
        """Tell whether `read` returns nothing without a look at the query or the toolkit. It spoils both."""
        looked = []

        def look(owner: object, name: str) -> Any:
            looked.append(name)
            raise AttributeError(name)

        query = declaring.build(self.module.Query, None)
        self.module.Query.__getattribute__ = Toolkit.__getattribute__ = look  # type: ignore[method-assign]
        return self.base.read(query) == "" and not looked

    def checkpoint(self, order: dict[str, Any]) -> str:
        return base64.b64encode(self._checkpoints.save((self.base, self._times), scrub=self._deleted)).decode()

    def restore(self, order: dict[str, Any]) -> None:
        self.base, self._times = self._checkpoints.load(base64.b64decode(order["state"]))

    def snapshot(self, order: dict[str, Any]) -> list[dict[str, Any]]:
        return snapshot.take(self.base, self.toolkit)

    def _set_clock(self, now: datetime | None = None) -> None:
        self.toolkit.now = now or next(reversed(self._times.values()), None)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def serve(wire: Wire) -> None:
    threading.stack_size(STACK_BYTES)
    share_sqlite_between_threads()
    turns = _Turns(wire)
    program = _Program(turns)
    while True:
        order = wire.receive()
        if order["do"] == "resume":
            turns.resume(order["call"], order)
        else:
            orders = [order, *order.get("then", ())]
            turns.begin({each["call"]: partial(getattr(program, each["do"]), each) for each in orders})
