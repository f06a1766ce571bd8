"""An exported package beside the real mem0ai, and its server over cold scopes.

Run: python -m perf.serving [table] [cold] [--release FOLDER]
All use the built-in embedder. Mem0 (local Qdrant, BM25, infer=False) needs the `mem0` extra.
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

from baselines.kinds.mem0_inputs import STOP_WORDS
from perf.data import sentence
from perf.harness import ROOT, percentile
from perf.processes import cpu_seconds, descendants, megabytes
from tests.scripted.models import THINGS

Ask = Callable[..., tuple[float, Any]]  # a worker's method and arguments, to its seconds and its result
Request = tuple[str, dict[str, str]]  # a route, and its body
EPISODES_EACH = 5  # of a cold scope


@dataclass(frozen=True)
class Side:
    kind: str
    folder: Path

    @contextmanager
    def worker(self) -> Iterator[Ask]:
        given = json.dumps([self.kind, str(self.folder), sorted(STOP_WORDS)])
        command = [sys.executable, "-P", ROOT / "perf" / "serving_worker.py", given]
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
        path = self.folder / "package" if self.kind == "ours" else ROOT
        return kept | {"PYTHONPATH": str(path), "OPENAI_API_KEY": "none"}


def exported(program: str, root: Path, folder: Path) -> Side:
    command = [sys.executable, root / "manage.py", "export", program, "--to", folder / "package"]
    home = {"MSTAR_HOME": str(folder.parent / f"home-{root.name}")}
    subprocess.run(command, env=os.environ | home, cwd=root, stdout=subprocess.DEVNULL, check=True)
    return Side("ours", folder)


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
        rows["a read of a user who has no episodes"] = median(
            ask("miss", f"nobody{number}", question(next(numbers)))[0] for number in repeats
        )
        read(ask)
        if side.kind == "ours":
            with side.worker() as other:
                rows["a read after another process's write"] = median((write(other), read(ask))[1] for _ in repeats)
        forgotten = [episode for _, episode in written[: sizes.forgets]]
        rows["forget one episode, and the next read"] = median(
            ask("forget", "one", e)[0] + read(ask) for e in forgotten
        )
    return rows


def table(sizes: argparse.Namespace, folder: Path) -> None:
    (folder / "mem0").mkdir()
    columns = {"Mem0": measure(Side("mem0", folder / "mem0"), sizes)}
    for program in sizes.programs:
        columns[program] = measure(exported(program, ROOT, folder / program), sizes)
    print(f"{sizes.episodes:,} episodes in one scope. Medians of elapsed time.\n")
    print(f"| measure | {' | '.join(columns)} |\n{'| --- ' * (len(columns) + 1)}|")
    for row in columns[sizes.programs[0]]:
        print(f"| {row} | {' | '.join(shown(column.get(row)) for column in columns.values())} |", flush=True)


def shown(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"


def traffic(sizes: argparse.Namespace) -> dict[str, list[Request]]:
    """The same requests for every server. Each write is read later, so none of its work goes uncounted."""
    draw, numbers = random.Random(0), iter(range(10**6, 10**7))
    drawn = [f"user{number}" for number in draw.sample(range(1, sizes.scopes), sizes.visits)]

    def recall(scope: str) -> Request:
        return "recall", {"scope": scope, "question": question(next(numbers))}

    again, shuffled = [], draw.sample(drawn, len(drawn))
    for place, scope in enumerate(shuffled):
        again.append(recall(scope))
        if place % 4 == 0 and (later := shuffled[place + sizes.clients :][:1]):
            again.append(("episodes", {"scope": later[0], "text": sentence(next(numbers))}))
    return {
        "first visits": [recall(scope) for scope in drawn],
        "later visits, a fifth writes": again,
        "scopes that do not exist": [recall(f"nobody{number}") for number in range(sizes.visits // 2)],
    }


def send(port: int, token: str, requests: list[Request], clients: int) -> list[tuple[float, bool]]:
    """Each request's seconds, and whether it failed or was degraded."""
    headers, left = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}, iter(requests)

    def client(_: int) -> list[tuple[float, bool]]:
        log = []
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            for route, body in left:
                started = time.monotonic()
                connection.request("POST", f"/v1/{route}", json.dumps(body).encode(), headers)
                reply = json.load(response := connection.getresponse())
                log.append((time.monotonic() - started, response.status != 200 or bool(reply.get("degraded"))))
        return log

    with ThreadPoolExecutor(clients) as pool:
        return [each for log in pool.map(client, range(clients)) for each in log]


@contextmanager
def serving(side: Side, token: str) -> Iterator[tuple[int, int]]:
    """The server's process id and port."""
    command = [sys.executable, "-m", "evolved_memory", "serve", "--store", side.folder / "memory.db", "--port", "0"]
    command += ["--model", "builtin", "--embedding-model", "builtin"]
    env = side.env | {"MSTAR_SERVE_TOKEN": token}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process.pid, int(re.search(r":(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()


def cold(sizes: argparse.Namespace, folder: Path) -> None:
    servers = {program: (program, ROOT) for program in sizes.programs}
    if sizes.release:
        servers |= {f"the release's {program}": (program, sizes.release.resolve()) for program in sizes.released}
    print(f"\n{sizes.clients} clients visit {sizes.visits:,} of {sizes.scopes:,} scopes in random order.\n")
    print("| server | requests | a CPU-second | a second | 95th percentile | failed | memory |\n" + "| --- " * 7 + "|")
    for place, (name, (program, root)) in enumerate(servers.items()):
        side, token = exported(program, root, folder / f"cold{place}"), secrets.token_hex()
        with side.worker() as ask:
            ask("store", [[f"user{n // EPISODES_EACH}", sentence(n)] for n in range(sizes.scopes * EPISODES_EACH)])
        with serving(side, token) as (pid, port):
            send(port, token, [("recall", {"scope": "user0", "question": question(0)})], 1)  # loads the models
            for kind, requests in traffic(sizes).items():
                before, started = sum(map(cpu_seconds, descendants(pid))), time.monotonic()
                log = send(port, token, requests, sizes.clients)
                seconds, family = time.monotonic() - started, descendants(pid)
                worked, slow = sum(map(cpu_seconds, family)) - before, percentile([took for took, _ in log], 0.95)
                rates = f"{len(log) / worked:.1f} | {len(log) / seconds:.1f} | {shown(slow)}"
                failed, memory = sum(bad for _, bad in log), sum(map(megabytes, family))
                print(f"| {name} | {kind} | {rates} | {failed} | {memory:.0f} MB |", flush=True)


def main() -> None:
    parts = {"table": table, "cold": cold}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--programs", nargs="*", default=["hybrid-search"])
    parser.add_argument("--release", type=Path, help="a folder with an earlier Mstar, whose servers are measured too")
    parser.add_argument("--released", nargs="+", default=["hybrid-search", "vector-search"], help="its programs")
    for name, default, meaning in (
        ("episodes", 2_000, "in the one scope"),
        ("users", 20, "read in turn"),
        ("each", 25, "episodes of each user"),
        ("repeats", 20, "of each quick measure"),
        ("forgets", 5, "episodes forgotten"),
        ("clients", 8, "of the server"),
        ("scopes", 2_000, "in the server's store"),
        ("visits", 120, "scopes that are drawn from those; 32 stay open"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=meaning)
    sizes = parser.parse_args()
    if set(sizes.parts) - set(parts):
        parser.error(f"the parts are: {', '.join(parts)}")
    with TemporaryDirectory(prefix="mstar-perf-") as folder:
        for name in sizes.parts:
            parts[name](sizes, Path(folder))


if __name__ == "__main__":
    main()
