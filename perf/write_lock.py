"""How long SQLite's write lock is held, beside a live run. Run: python -m perf.write_lock [EPISODES]

Another connection tries for the lock every 2 ms. The figure is the longest time for which it could not get it.
"""

import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from perf.data import sentence
from perf.harness import new_home
from tests.installation import Installation, until
from tests.scripted.models import ScriptedModels, jsonl, rows
from tests.scripted.server import ScriptedServer

SCOPES, CASES = 2_000, 10_000
CORRECT = """from dataclasses import replace; from benchmarks.data import curation
case = Dataset.objects.get(name="large").open_cases.first()
curation.change(case, replace(case.record, answer="Corrected"), User.objects.first())"""
DELETE = 'from benchmarks.data import datasets; datasets.delete(Dataset.objects.filter(name="large").first())'


@contextmanager
def watched(site: Installation, what: str) -> Iterator[None]:
    done, waits, started = threading.Event(), [], time.monotonic()

    def watch() -> None:
        with closing(sqlite3.connect(site.folder / "home" / "mstar.sqlite3", timeout=0, isolation_level=None)) as db:
            last = time.monotonic()
            while not done.wait(0.002):
                with suppress(sqlite3.OperationalError):
                    db.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    waits.append(time.monotonic() - last)
                    last = time.monotonic()
            waits.append(time.monotonic() - last)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    print(f"{what}: {time.monotonic() - started:.1f} s, with the lock held {max(waits):.2f} s at most", flush=True)


def records(episodes: int) -> list[dict]:
    return [
        *({"scope": f"s{n % SCOPES}", "id": n, "text": sentence(n) * 4} for n in range(episodes)),
        *({"scope": f"s{n % SCOPES}", "question": f"What is note {n}?", "answer": f"{n}"} for n in range(CASES)),
    ]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500_000
    with ScriptedServer(ScriptedModels(), latency=1.0) as server, Installation(Path(new_home()), server) as site:
        (site.folder / "large.jsonl").write_text(jsonl(records(count)))
        site.data.write_text(jsonl(rows(6, 20)))
        site.up()
        site.spawn("evolve", "--dataset", site.data, "--from", site.notes, "--generations", 200)
        until(lambda: server.calls)
        with watched(site, f"loading {count:,} episodes"):
            site.run("load", "large.jsonl")
        with watched(site, f"correcting one case of {CASES:,}"):
            assert site.spawn("shell", "-v0", "--command", CORRECT).wait() == 0, site.log
        asked = {"programs": ["no-memory"], "datasets": ["large"], "split": "all", "cases": None, "agent": "agent"}
        site.api("/runs")
        with watched(site, f"starting an evaluation of {SCOPES:,} scopes"):
            site.api("/comparisons", asked | {"max_calls": 0})
        with watched(site, "deleting the dataset"):
            assert site.spawn("shell", "-v0", "--command", DELETE).wait() == 0, site.log
        print(f"the live run made {len(server.calls):,} calls meanwhile, and is {site.api('/runs/1')['status']}")
