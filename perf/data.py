"""Large data in the server. Run: python -m perf.data [load|beam]"""

import random
import sys
import time
from pathlib import Path

from perf.harness import models, new_home, samples
from perf.processes import measured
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


if __name__ == "__main__":
    for name in sys.argv[1:] or ("load", "beam"):
        {"load": load, "beam": beam}[name]()
