"""An exported package beside the real mem0ai, and its server under load. Run: python -m perf.serving [table] [soak]

Mem0 (local Qdrant, infer=False) needs the `mem0` extra.
"""

import argparse
import http.client
import json
import os
import random
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from perf.data import sentence
from perf.harness import ROOT, mstar, percentile
from perf.processes import descendants, megabytes
from tests.scripted.bodies import DIMENSIONS
from tests.scripted.models import THINGS, ScriptedModels
from tests.scripted.server import ScriptedServer

Ask = Callable[..., tuple[float, Any]]  # a worker's method and arguments, to its seconds and its result
WRITE_SHARE = 0.2


@dataclass(frozen=True)
class Side:
    kind: str
    python: Path
    folder: Path
    url: str
    setting: object

    @contextmanager
    def worker(self) -> Iterator[Ask]:
        given = json.dumps([self.kind, str(self.folder), self.url, self.setting])
        command = [self.python, "-P", ROOT / "perf" / "serving_worker.py", given]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=self.env
        ) as process:

            def ask(*task: object) -> tuple[float, Any]:
                print(json.dumps(task), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline() or sys.exit(f"{self.kind} failed at {task[0]}"))

            yield ask

    @property
    def env(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        return kept | {"PYTHONPATH": str(self.folder / "package"), "OPENAI_API_KEY": "none"}


def ours(program: str, folder: Path, url: str, reranker: bool) -> Side:
    done = mstar("export", program, "--to", folder / "package", MSTAR_HOME=str(folder.parent / "home"))
    assert done["ok"], done
    return Side("ours", Path(sys.executable), folder, url, reranker)


def question(number: int) -> str:
    """Never the same twice, so that no side's cache of embeddings answers it."""
    return f"Where was the {THINGS[number % len(THINGS)]} moved, in note {number}?"


def measure(side: Side, sizes: argparse.Namespace) -> dict[str, float]:
    """Medians, in seconds. Local Qdrant locks its folder, so Mem0 has no second process."""
    numbers, rows = iter(range(10**6, 10**7)), {}
    users, repeats = [f"user{number}" for number in range(sizes.users)], range(sizes.repeats)

    def read(ask: Ask, scope: str = "one") -> float:
        return ask("read", scope, question(next(numbers)))[0]

    def write(ask: Ask) -> tuple[float, str]:
        return ask("write", "one", sentence(next(numbers)))

    with side.worker() as ask:
        ask("fill", "one", [sentence(number) for number in range(sizes.episodes)])
        read(ask)
        rows["warm read"] = median(read(ask) for _ in repeats)
        written = [write(ask) for _ in repeats]
        rows["write"] = median(seconds for seconds, _ in written)
        read(ask)
        rows["write, and the next read"] = median(write(ask)[0] + read(ask) for _ in repeats)
    started = time.perf_counter()
    with side.worker() as ask:
        read(ask)
        rows["process start to first read"] = time.perf_counter() - started
        for place, user in enumerate(users):
            ask("fill", user, [sentence(place * sizes.each + number) for number in range(sizes.each)])
            read(ask, user)
        in_turn = median(read(ask, user) for _ in range(2) for user in users)
        rows[f"reads in turn over {sizes.users} users of {sizes.each} episodes"] = in_turn
        read(ask)
        if side.kind == "ours":
            with side.worker() as other:
                rows["a read after another process's write"] = median((write(other), read(ask))[1] for _ in repeats)
        forgotten = [episode for _, episode in written[: sizes.forgets]]
        rows["forget one episode, and the next read"] = median(
            ask("forget", "one", e)[0] + read(ask) for e in forgotten
        )
        if side.kind == "ours":
            ask("fill", "large", [sentence(number) for number in range(sizes.large)])
            read(ask, "large")
    if side.kind == "ours":
        with side.worker() as ask:
            read(ask, users[0])  # the start of a process has its own row
            rows[f"opening a scope of {sizes.large:,} episodes"] = read(ask, "large")
    return rows


def table(sizes: argparse.Namespace, folder: Path, server: ScriptedServer) -> None:
    (folder / "mem0").mkdir()
    columns = {"Mem0": measure(Side("mem0", Path(sys.executable), folder / "mem0", server.url, DIMENSIONS), sizes)}
    for program in sizes.programs:
        columns[program] = measure(ours(program, folder / program, server.url, True), sizes)
        if "toolkit.rerank" in (folder / program / "package" / "evolved_memory" / "program.py").read_text():
            plain = ours(program, folder / f"{program}-plain", server.url, False)
            columns[f"{program}, no reranker"] = measure(plain, sizes)
    assert {call.route for call in server.calls} == {"embeddings"}
    print(f"{sizes.episodes:,} episodes in one scope. Medians of elapsed time. With no reranker, the embedder ranks.\n")
    print(f"| measure | {' | '.join(columns)} |\n{'| --- ' * (len(columns) + 1)}|")
    for row in columns[sizes.programs[0]]:
        print(f"| {row} | {' | '.join(shown(column.get(row)) for column in columns.values())} |", flush=True)


def shown(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"


def client(port: int, token: str, seed: int, scopes: int, until: float, log: list[tuple[float, int]]) -> None:
    draw, headers = random.Random(seed), {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        while (started := time.monotonic()) < until:
            number, scope = draw.randrange(10**9), f"user{draw.randrange(scopes)}"
            writes = draw.random() < WRITE_SHARE
            route, body = (
                ("episodes", {"text": sentence(number)}) if writes else ("recall", {"question": question(number)})
            )
            connection.request("POST", f"/v1/{route}", json.dumps({"scope": scope, **body}).encode(), headers)
            (response := connection.getresponse()).read()
            log.append((time.monotonic() - started, response.status))


def soak(sizes: argparse.Namespace, folder: Path, server: ScriptedServer) -> None:
    side, token = ours(sizes.programs[0], folder / "soak", server.url, True), secrets.token_hex()
    with side.worker() as ask:
        for scope in range(sizes.scopes):
            ask("fill", f"user{scope}", [sentence(scope * 5 + number) for number in range(5)])
    command = [sys.executable, "-m", "evolved_memory", "serve", "--store", side.folder / "memory.db", "--port", "0"]
    command += ["--model", "builtin", "--embedding-model", "embedder", "--base-url", server.url]
    print(
        f"\n`serve {sizes.programs[0]}`: {sizes.clients} clients, {sizes.scopes:,} scopes, {WRITE_SHARE:.0%} writes.\n"
    )
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=side.env | {"MSTAR_SERVE_TOKEN": token}
    ) as process:
        try:
            port = int(re.search(r":(\d+)", process.stdout.readline())[1])
            watch(process.pid, port, token, sizes, server)
        finally:
            process.terminate()


def watch(pid: int, port: int, token: str, sizes: argparse.Namespace, server: ScriptedServer) -> None:
    print(f"| until | requests a second | 95th percentile | failed | memory | processes |\n{'| --- ' * 6}|")
    log: list[tuple[float, int]] = []
    started = last = time.monotonic()
    seen, peak = 0, 0.0
    with ThreadPoolExecutor(sizes.clients) as pool:
        until = started + sizes.seconds
        clients = [pool.submit(client, port, token, seed, sizes.scopes, until, log) for seed in range(sizes.clients)]
        for step in range(1, sizes.samples + 1):
            time.sleep(max(0, started + sizes.seconds * step / sizes.samples - time.monotonic()))
            new, now, family = log[seen:], time.monotonic(), descendants(pid)
            peak = max(peak, memory := sum(map(megabytes, family)))
            print(f"| {now - started:.0f} s | {rates(new, now - last)} | {memory:.0f} MB | {len(family)} |", flush=True)
            seen, last = seen + len(new), now
            del server.calls[:], server.answered[:]
        for each in clients:
            each.result()
    print(f"| all | {rates(log, time.monotonic() - started)} | at most {peak:.0f} MB | |")


def rates(log: list[tuple[float, int]], seconds: float) -> str:
    slow = percentile([took for took, _ in log], 0.95) if log else None
    return f"{len(log) / seconds:.1f} | {shown(slow)} | {sum(status != 200 for _, status in log)}"


def main() -> None:
    parts = {"table": table, "soak": soak}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help="table, soak or both")
    parser.add_argument(
        "--programs", nargs="+", default=["vector-search", "hybrid-search"], help="soak takes the first"
    )
    for name, default, meaning in (
        ("episodes", 2_000, "in the one scope"),
        ("users", 20, "read in turn"),
        ("each", 50, "episodes of each user"),
        ("large", 10_000, "episodes of the scope that is opened"),
        ("repeats", 30, "of each quick measure"),
        ("forgets", 5, "episodes forgotten"),
        ("clients", 32, "of the soak"),
        ("scopes", 2_000, "of the soak, each starting with five episodes"),
        ("seconds", 600, "of the soak"),
        ("samples", 10, "lines of the soak's table"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=meaning)
    sizes = parser.parse_args()
    if set(sizes.parts) - set(parts):
        parser.error("the parts are table and soak")
    with TemporaryDirectory(prefix="mstar-perf-") as folder, ScriptedServer(ScriptedModels()) as server:
        for name in sizes.parts:
            parts[name](sizes, Path(folder), server)


if __name__ == "__main__":
    main()
