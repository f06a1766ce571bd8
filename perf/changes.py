"""What a change to a served memory costs, at 100 episodes and at 10,000. Run: python -m perf.changes [PROGRAM]

It counts the processor time of this process and its sandboxes, with the built-in embedder. Each row but the first
ends with a read, so that no work is left for later.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from mstar_runtime.sandbox.stopwatch import processor_seconds
from mstar_runtime.serving.memory import ServedMemory
from mstar_runtime.serving.scored import ScoredWith
from perf.harness import ROOT
from perf.processes import descendants

START = datetime(2020, 1, 1)
WORDS = [
    a + b + c for a in "bdfgklmnprst" for b in ("a", "e", "i", "o", "u", "ar", "el") for c in ("n", "ck", "st", "sh")
]


def seconds_by_process() -> dict[int, float]:
    seconds = {}
    for pid in descendants(os.getpid())[1:]:
        with suppress(OSError):
            seconds[pid] = processor_seconds(pid)
    return seconds


def cost(work: Callable[[], object]) -> float:
    """Return milliseconds. A sandbox that ends during the work is not counted."""
    before, started = seconds_by_process(), time.process_time()
    work()
    own = time.process_time() - started
    return 1000 * (own + sum(seconds - before.get(pid, 0) for pid, seconds in seconds_by_process().items()))


def measure(kind: type[ServedMemory], path: Path, size: int, repeats: int) -> dict[str, list[float]]:
    draw, costs = random.Random(0), {}

    def text() -> str:
        return f"user: I saw the {' '.join(draw.sample(WORDS, 8))}."

    def note(name: str, change: Callable[[], object] = lambda: None, now: datetime | None = None) -> None:
        spent = cost(lambda: (change(), memory.read(f"Where is the {draw.choice(WORDS)}?", "ana", now=now)))
        costs.setdefault(name, []).append(spent)

    def reopened() -> ServedMemory:
        memory.close()
        return kind(path, model="builtin")

    memory = kind(path, model="builtin")
    memory.write_many([{"id": n, "text": text(), "time": START + timedelta(hours=n)} for n in range(size)], "ana")
    memory.read("Is it ready?", "ana")
    memory = reopened()
    memory._journal.run("DELETE FROM checkpoints")
    note("a rebuild")
    memory = reopened()
    note("a cold read")
    for n in range(repeats):
        note("a read with an earlier now", now=START + timedelta(hours=size * 0.9 - n))
    note("the first update since a checkpoint", partial(memory.update, 0, text(), "ana"))
    for n in range(repeats):
        note("an update", partial(memory.update, 1 + n, text(), "ana"))
        note("a back-dated write", partial(memory.write, text(), "ana", time=START + timedelta(minutes=n)))
    for n in range(repeats):
        memory.forget("ana", 20 + n)
        costs.setdefault("saving after a forget", []).append(cost(partial(save, memory)))
        memory = reopened()
        note("a cold read after a forget")
    memory.write(text(), "ana", time=datetime(2999, 1, 1))
    memory.read("Is it ready?", "ana")
    for _ in range(repeats):
        note("a write behind a future episode", partial(memory.write, text(), "ana"))
    memory.close()
    return costs


def save(memory: ServedMemory) -> None:
    with memory._parts.scopes.open("ana") as live:
        live.save()


def main(program: str = "hybrid-search", repeats: str = "5") -> None:
    source = (ROOT / "programs" / "library" / f"{program.replace('-', '_')}.py").read_text()
    kind = type("Memory", (ServedMemory,), {"source": source, "scored": ScoredWith(embedder="builtin-int8")})
    with tempfile.TemporaryDirectory() as folder:
        few, many = (measure(kind, Path(folder) / f"{size}.db", size, int(repeats)) for size in (100, 10_000))
    for name in few:
        low, high = statistics.median(few[name]), statistics.median(many[name])
        print(f"{name:38}{low:8.0f} ms{high:8.0f} ms{high / low:7.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
