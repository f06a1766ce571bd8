"""Large data, in the server and in an exported package. Run: python -m perf.data [load|beam|export]"""

import random
import sys
import time
from pathlib import Path

from perf.harness import models, mstar, new_home, percentile, samples
from perf.processes import descendants, measured, megabytes
from tests.scripted.models import PLACES, THINGS, ScriptedModels, jsonl
from tests.scripted.server import ScriptedServer


def sentence(number: int) -> str:
    draw = random.Random(number)
    return (
        f"Note {number}: the {draw.choice(THINGS)} was moved from the {draw.choice(PLACES)} to the "
        f"{draw.choice(PLACES)}."
    )


def load() -> None:
    for count in (10_000, 100_000):
        path = Path(new_home()) / "data.jsonl"
        path.write_text(
            jsonl(
                [
                    {"scope": f"s{n % 100}", "id": n, "time": f"2026-01-{1 + n % 28:02}", "text": sentence(n) * 4}
                    for n in range(count)
                ]
            )
        )
        started = time.monotonic()
        result, _, peak = measured("load", path)
        print(f"{result['episodes']:,} episodes: {time.monotonic() - started:.1f} s, {peak:.0f} MB")


def beam() -> None:
    new_home()
    with ScriptedServer(ScriptedModels()) as server:
        started = time.monotonic()
        result, _, peak = measured(
            "evaluate", "vector-search", "--dataset", samples() / "beam/chats/1M/9", "--split", "all", **models(server)
        )
    print(
        f"the 1M chat: {result['status']}, {result['measured']} cases, {time.monotonic() - started:.0f} "
        f"s, {peak:.0f} MB"
    )


def export() -> None:
    import os

    home = Path(new_home())
    mstar("export", "vector-search", "--to", home / "package")
    sys.path.insert(0, str(home / "package"))
    from evolved_memory import Memory

    with Memory(home / "memory.db") as memory:  # the built-in agent's query is the question, so a read calls no model
        for number in range(10_000):
            memory.write(sentence(number))
    started = time.monotonic()
    with Memory(home / "memory.db") as memory:
        memory.read(sentence(0))
        print(f"10,000 episodes reopen in {time.monotonic() - started:.1f} s")
        times = [(time.monotonic(), memory.read(sentence(n)), time.monotonic()) for n in range(200)]
        print(
            f"a warm read takes {1000 * percentile([end - start for start, _, end in times], 0.95):.1f} "
            "ms (95th percentile)"
        )
        for number in range(1_001):
            memory.write("One note.", f"scope{number}")
            if number in (100, 1_000):
                print(f"after {number:,} scopes: {sum(map(megabytes, descendants(os.getpid()))):.0f} MB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("load", "beam", "export"):
        {"load": load, "beam": beam, "export": export}[name]()
