"""The team server under faults and under load. Run: python -m perf.team_server [faults|workers|soak]"""

import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psycopg
import redis
from celery import Celery

from perf.processes import descendants, megabytes
from tests.installation import Installation, scores, until
from tests.scripted.models import NOTES, ScriptedModels, jsonl, rows
from tests.scripted.server import ScriptedServer
from tests.servers import Servers, free_port

BATCH = 8
WEB = ("--no-sample", "--no-worker")


def installation(server: ScriptedServer, **options: bool) -> Installation:
    return Installation(Path(tempfile.mkdtemp(prefix="mstar-perf-")), server, **options)


def start_run(site: Installation, name: str = "houses", **settings: object) -> int:
    seed = site.api("/programs", {"source": NOTES})["name"]
    return site.api(
        "/runs",
        {"dataset": name, "seeds": [seed], "agent": "agent", "reflector": "reflector", "preset": "quick", **settings},
    )["run"]


def faults(servers: Servers) -> None:
    settings = {"generations": 6, "static": 16, "review": "every"}
    results = []
    for count in (0, 50):
        with ScriptedServer(ScriptedModels(), latency=0.3 if count else 0) as server, installation(server) as site:
            site.env |= {"MSTAR_CONCURRENCY": "2", "MSTAR_PATIENCE": "60"}
            site.run("load", site.data)
            chaos = Chaos(servers, site)
            run, decided = start_run(site, **settings), set()
            while not (report := chaos.ask(f"/runs/{run}")).get("test"):
                for patch in chaos.ask("/patches?status=waiting").get("items", ()):
                    if chaos.ask(f"/patches/{patch['id']}/decision", {"decision": "approve"}):
                        decided.add(patch["id"])
                assert report.get("status") != "paused", report["error"]
                chaos.strike() if chaos.struck.total() < count else time.sleep(0.2)
            kept = {patch["id"] for patch in site.api("/patches?status=approved")["items"] if patch["decided_by"]}
            results.append(scores(report))
            repeats = len(server.calls) - len({json.dumps(call.body) for call in server.calls})
            print(
                f"{chaos.struck.total()} faults {dict(chaos.struck)}: "
                f"{len(server.calls)} calls, {repeats} repeated; decisions lost: {len(decided - kept)}",
                flush=True,
            )
    print(f"the same programs and scores: {results[0] == results[1]}")


class Chaos:
    def __init__(self, servers: Servers, site: Installation) -> None:
        self.servers, self.site, self.port = servers, site, str(free_port())
        self.web, self.workers = site.up(*WEB, "--port", self.port), [site.spawn("worker") for _ in range(3)]
        self.struck, self.draw = Counter(), random.Random(0)

    def ask(self, path: str, body: dict | None = None) -> dict:
        with suppress(OSError):
            return self.site.api(path, body)
        return {}

    def strike(self) -> None:
        kinds = (
            self.kill_a_worker,
            self.flush_redis,
            self.restart_postgres,
            self.deliver_twice,
            self.kill_the_web,
            self.restart_redis,
        )
        fault = kinds[self.struck.total() % len(kinds)]
        fault()
        self.struck[fault.__name__] += 1
        time.sleep(self.draw.uniform(0.1, 0.8))

    def kill_a_worker(self) -> None:
        self.workers.pop(0).kill()
        self.workers.append(self.site.spawn("worker"))
        self.workers[-1].stdout.readline()

    def kill_the_web(self) -> None:
        self.web.kill()
        self.web.wait()
        self.web = self.site.up(*WEB, "--port", self.port)

    def flush_redis(self) -> None:
        redis.Redis(port=self.servers.redis_port).flushall()

    def restart_redis(self) -> None:
        self.servers.stop_redis()
        self.servers.start_redis()

    def restart_postgres(self) -> None:
        self.servers.control_postgres("restart")

    def deliver_twice(self) -> None:
        with psycopg.connect(self.site.env["DATABASE_URL"]) as db, Celery(broker=self.site.env["REDIS_URL"]) as app:
            for (job,) in 2 * db.execute("SELECT id FROM workers_job").fetchall():
                app.send_task("mstar.perform", (job,), queue="mstar")


def workers(servers: Servers) -> None:
    seconds = {}
    for count in (1, 4):
        with ScriptedServer(ScriptedModels(), latency=2.0) as server, installation(server) as site:
            site.env |= {"MSTAR_CONCURRENCY": "2", "MSTAR_STEPS": "1"}
            site.up(*WEB)
            for process in [site.spawn("worker") for _ in range(count)]:
                process.stdout.readline()
            for number in range(BATCH):
                own = [
                    row | {key: f"{row[key]} {number}" for key in {"text", "question"} & {*row}} for row in rows(4, 2)
                ]
                site.data.write_text(jsonl(own))  # so that no run replays another's replies
                site.run("load", site.data, "--name", f"set{number}")
            site.api("/runs")
            started = time.monotonic()
            for run in [start_run(site, f"set{number}", generations=0) for number in range(BATCH)]:
                until(lambda run=run, site=site: time.sleep(0.3) or site.api(f"/runs/{run}")["test"], 600)
            seconds[count] = time.monotonic() - started
    print(
        f"{BATCH} runs: {seconds[1]:.0f} s on one worker, {seconds[4]:.0f} s on four: "
        f"{seconds[1] / seconds[4]:.1f} times as fast"
    )


def soak(servers: Servers) -> None:
    with ScriptedServer(ScriptedModels()) as server, installation(server, team_server=False) as site:
        site.data.write_text(jsonl(rows(1, 12)))
        site.run("load", site.data)
        pid = site.up().pid
        run = start_run(site, generations=200, static=4, rotating=2)
        for generations in (20, 50, 100, 150, 200):
            until(lambda n=generations: time.sleep(1) or len(site.api(f"/runs/{run}")["programs"]) > n, 900)
            handles = len(list(Path(f"/proc/{pid}/fd").iterdir()))
            print(
                f"generation {generations}: "
                f"{megabytes(pid):.0f} MB, {len(descendants(pid))} processes, {handles} file handles",
                flush=True,
            )


if __name__ == "__main__":
    with Servers() as own:
        os.environ |= own.env
        for name in sys.argv[1:] or ("faults", "workers", "soak"):
            {"faults": faults, "workers": workers, "soak": soak}[name](own)
