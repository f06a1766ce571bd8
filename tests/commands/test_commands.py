import json
import signal
import socket
import threading
import urllib.request

import pytest

from tests.installation import SMALL, Installation, scores, until
from tests.scripted import server as faults
from tests.scripted.models import NOTES, jsonl, replacing, rows


def test_load_and_lint_on_an_empty_home(site):
    loaded = site.run("load", site.data)
    assert [loaded[key] for key in ("name", "format", "scopes", "episodes", "cases", "warnings")] == [
        "houses",
        "native",
        6,
        60,
        60,
        [],
    ]
    site.data.write_text('{"text": "a"}\n{"text": }\n')
    assert "houses.jsonl, line 2" in site.run("load", site.data, status=1)["error"]
    site.notes.write_text(NOTES.replace("item.fact", "item.oops"))
    assert "line 28: AttributeError" in site.run("lint", site.notes, status=1)["error"]
    assert site.run("evaluate", site.notes, "--dataset", "houses", status=1)["status"] == "invalid"
    assert "--cases" in site.run("evaluate", "mem0", "--dataset", "houses", "--cases", "0", status=2)["error"]
    assert (site.server.calls, "Traceback" in site.log) == ([], False)


def test_evaluate_replays_and_gates(site):
    arguments = ("--dataset", site.data, "--split", "test")
    first = site.run("evaluate", site.notes, *arguments, "--fail-under", "0.31", status=4)
    assert [first[key] for key in ("status", "cases", "measured", "calls")] == [
        "scored",
        20,
        20,
        {"sent": 60, "cached": 0},
    ]
    (site.folder / "near.py").write_text(NOTES.replace("KEEP = 3", "KEEP = 4"))
    assert site.run("evaluate", site.notes, *arguments, "--against", "near.py")["against"]["gain"] < 0
    assert "beyond noise" in site.run("evaluate", site.notes, *arguments, "--against", "full-context", status=4)["gate"]
    board = site.run("compare", site.notes, "full-context", *arguments)
    assert ([each["program"] for each in board["results"]], board["calls"]["sent"]) == (["full-context", "notes.py"], 0)


def test_a_dead_endpoint_is_never_a_zero_and_a_corrected_address_is_followed(site):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = {"OPENAI_BASE_URL": f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "MSTAR_PATIENCE": "1"}
        evaluated = site.run("evaluate", site.notes, "--dataset", site.data, status=3, **dead)
        paused = site.evolve("--generations", "0", "--test", "2", status=3, **dead)
        assert not site.run("doctor", status=1, **dead)["ok"]
    assert (evaluated["status"], evaluated["score"], paused["status"], "Could not connect" in paused["error"]) == (
        "not_measured",
        None,
        "paused",
        True,
    )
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
    assert (process.returncode, "Traceback" in site.log) == (0, False)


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
    assert (worker.returncode, "Traceback" in site.log) == (0, False)
    site.server.fault = lambda call: None
    site.spawn("worker")
    assert until(lambda: site.api("/runs/2")["test"])["cases"] == 2


def test_an_external_reflector_and_a_cap(site):
    site.data.write_text(jsonl(rows(2, 6)))
    estimated = site.evolve("--estimate")
    assert estimated["estimate"]["calls"][0] > 0
    assert estimated["smallest_gain"] is None  # with four sealed cases
    assert 0.3 > site.run("evolve", "--dataset", "sample", "--estimate")["smallest_gain"] > 0.1
    assert (
        site.evolve("--generations", "1", "--reflector", "external", "--max-calls", "5", status=3)["calls"]["sent"] == 5
    )
    assert site.run("evolve", "--resume", "last", "--max-calls", "999", status=3)["status"] == "waiting"
    (site.folder / "patch").write_text(replacing("KEEP = 9", "KEEP = 6"))
    assert "does not match" in site.run("propose", "last", "patch", status=1)["error"]
    assert "It failed its checks" in site.run("brief", "1")["brief"]
    (site.folder / "patch").write_text(NOTES.replace("KEEP = 3", "KEEP = 6"))
    assert site.run("propose", "1", "patch", "--title", "Mine")["ok"]
    report = site.run("evolve", "--resume", "1")
    assert (report["best"], report["programs"][1]["title"], report["programs"][1]["parent"]) == (
        "r1-g1",
        "Mine",
        "notes.py",
    )


def test_a_key_that_the_provider_echoes_appears_nowhere(site):
    key = site.env["OPENAI_API_KEY"]
    site.server.fault = faults.after(9, faults.error(401, f"The key {key} is wrong"))
    report = site.evolve(status=3)
    site.run("export", site.notes, "--to", "package")
    site.run("backup", "backup.zip")
    assert "is wrong" in report["error"]
    assert key not in json.dumps(report)
    assert [path for path in site.folder.rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []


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
