import json
import signal
import socket
import threading
import urllib.request

import pytest

from tests.installation import SMALL, Installation, scores, until
from tests.scripted import server as faults
from tests.scripted.models import jsonl, rows

pytestmark = pytest.mark.database


def test_a_dead_endpoint_is_never_a_zero_and_a_corrected_address_is_followed(site):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = {"OPENAI_BASE_URL": f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "MSTAR_PATIENCE": "1"}
        evaluated = site.run("evaluate", site.notes, "--dataset", site.data, status=3, **dead)
        paused = site.evolve("--generations", "0", "--test", "2", status=3, **dead)
        assert not site.run("doctor", status=1, **dead)["ok"]
    assert evaluated["status"] == "not_measured"
    assert evaluated["score"] is None
    assert paused["status"] == "paused"
    assert "Could not connect" in paused["error"]
    assert site.run("evolve", "--resume", "last")["status"] == "finished"


@pytest.mark.servers
def test_after_kill_9_and_ctrl_c_a_run_ends_the_same_and_repeats_only_calls_in_flight(site, tmp_path):
    site.env["MSTAR_CONCURRENCY"] = "4"
    with Installation(tmp_path / "undisturbed", site.server) as other:
        clean = other.evolve("--generations", "2")
    needed, calls = len(site.server.calls), site.server.calls
    calls.clear()
    process = site.spawn("evolve", "--dataset", site.data, "--from", site.notes, *SMALL, "--generations", "2")
    for count, how in ((20, signal.SIGKILL), (80, signal.SIGINT), (needed - 30, signal.SIGKILL)):
        until(lambda count=count: len(calls) >= count)
        output = site.interrupt(process, how)
        assert how == signal.SIGKILL or (process.returncode, json.loads(output)["status"]) == (3, "paused")
        process = site.spawn("evolve", "--resume", "last", "--json")
    assert scores(json.loads(process.communicate()[0])) == scores(clean)
    assert needed <= len(calls) <= needed + 3 * 8


def test_ctrl_c_does_not_wait_for_a_model(site):
    site.server.fault = faults.TIMEOUT
    process = site.up()
    site.api("/runs", {"dataset": "sample", "agent": "agent", "seeds": ["no-memory"]})
    until(lambda: site.server.calls)
    assert json.load(urllib.request.urlopen(f"{site.url}/healthz")) == {"ok": True}
    site.interrupt(process)
    assert process.returncode == 0
    assert "Traceback" not in site.log


@pytest.mark.servers
def test_sigterm_during_an_outage_hands_the_step_back(site):
    site.env["MSTAR_PATIENCE"] = "3600"
    site.data.write_text(jsonl(rows(2, 3)))
    site.evolve("--generations", "0", "--max-calls", "0", status=3)
    site.up("--no-sample", "--no-worker")
    site.server.fault = faults.error(503, "down")
    worker = site.spawn("worker")
    site.api("/runs", {"dataset": "houses", "agent": "agent", "seeds": ["no-memory"], "generations": 0})
    until(lambda: site.server.calls)
    site.interrupt(worker, signal.SIGTERM)
    assert worker.returncode == 0
    assert "Traceback" not in site.log
    site.server.fault = lambda call: None
    site.spawn("worker")
    assert until(lambda: site.api("/runs/2")["test"])["cases"] == 2


@pytest.mark.servers
def test_a_waiting_run_survives_a_restart_and_a_live_backup_resumes_elsewhere(site, tmp_path):
    site.data.write_text(jsonl(rows(2, 6)))
    site.evolve("--generations", "1", "--review", "every", status=3)
    site.up()
    held = threading.Event()
    site.server.fault = lambda call: held.wait(60) and None
    sent = len(site.server.calls)
    site.api("/patches/1/decision", {"decision": "approve"})
    until(lambda: len(site.server.calls) > sent)
    backup = site.run("backup", "backup.zip")
    held.set()
    secret = site.env.get("MSTAR_SECRET_KEY") or (site.folder / "home" / "secret-key").read_text()
    with Installation(tmp_path / "elsewhere", site.server) as other:
        assert (
            "not the secret key"
            in other.run("restore", site.folder / "backup.zip", status=1, MSTAR_OLD_SECRET_KEY="wrong")["error"]
        )
        assert other.run("restore", site.folder / "backup.zip", MSTAR_OLD_SECRET_KEY=secret) == {
            "ok": True,
            "rows": backup["rows"],
            "keys": True,
        }
        site.server.key = site.env["OPENAI_API_KEY"]
        resumed = other.run("evolve", "--resume", "last", OPENAI_API_KEY="")
        assert "already holds data" in other.run("restore", site.folder / "backup.zip", status=1)["error"]
    assert scores(resumed) == scores(until(lambda: (run := site.api("/runs/1"))["test"] and run))
