"""Real workers share a reviewed run, and some are killed in mid-call. `perf.team_server faults` is the long form."""

import os
import signal
import threading
import time

import pytest

from evolution.reporting.reports import run_report
from tests.installation import scores, until
from tests.scripted.models import LEAN, jsonl, rows

pytestmark = [
    pytest.mark.database,
    pytest.mark.servers,
    pytest.mark.skipif(not os.environ.get("MSTAR_TEST_DATABASE_URL"), reason="needs PostgreSQL and Redis"),
]
RECORDS = rows(2, 8)
SETTINGS = {"preset": "quick", "generations": 2, "static": 6, "rotating": 2, "confirm": 0}
ANSWER, REFLECTION = "<memory>", "# Your reply"


class Trap:
    """Keeps the next call that holds a mark waiting, until its worker has been killed."""

    def __init__(self):
        self.marks, self.sprung, self.lock = [ANSWER], None, threading.Lock()

    def __call__(self, call):
        with self.lock:
            if self.sprung or not self.marks or self.marks[0] not in call.text:
                return
            self.marks.pop(0)
            self.sprung = released = threading.Event()
        released.wait(60)

    def release(self):
        released, self.sprung = self.sprung, None
        released.set()


def kill_a_caller(site):
    import psycopg

    with psycopg.connect(site.env["DATABASE_URL"]) as db:
        [pid] = db.execute(
            "SELECT pid FROM providers_call JOIN workers_worker worker ON worker.id = worker_id "
            "WHERE status = 'reserved' ORDER BY providers_call.id LIMIT 1"
        ).fetchone()
    [worker] = [process for process in site.processes if process.pid == pid]
    worker.kill()
    worker.wait()


def test_killed_workers_change_no_score_and_lose_no_decision(world, site, server):
    site.data.write_text(jsonl(RECORDS))
    site.run("load", site.data)
    for _ in range(3):
        site.spawn("worker")
    undisturbed = world.evolve(world.dataset(RECORDS), seeds=[world.program(LEAN)], **SETTINGS)
    site.up("--no-sample", "--no-worker")
    server.fault, approved = (trap := Trap()), set()
    seed = site.api("/programs", {"source": LEAN})["name"]
    cast = {"agent": "agent", "reflector": "reflector"}
    run = site.api("/runs", {"dataset": "houses", "seeds": [seed], "review": "every", **cast, **SETTINGS})["run"]

    def finished():
        if trap.sprung:
            kill_a_caller(site)
            trap.release()
        for patch in site.api("/patches?status=waiting")["items"]:
            trap.marks += [] if approved else [REFLECTION]  # so that one dies after a decision
            site.api(f"/patches/{patch['id']}/decision", {"decision": "approve"})
            approved.add(patch["id"])
        time.sleep(0.2)
        return site.api(f"/runs/{run}")["test"]

    until(finished)
    kept = {patch["id"] for patch in site.api("/patches?status=approved")["items"] if patch["decided_by"]}
    assert [process.returncode for process in site.processes].count(-signal.SIGKILL) == 2
    assert scores(site.api(f"/runs/{run}")) == scores(run_report(undisturbed))
    assert len(approved) == SETTINGS["generations"]
    assert kept == approved
