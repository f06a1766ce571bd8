"""`python -m evolved_memory` and `mstar`, as processes."""

import json
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.installation import until
from tests.runtime.server.served import AUTHORIZED, SOURCE, TOKEN, address_of

pytestmark = pytest.mark.servers
FILL = """from evolved_memory import Memory
with Memory('memory.db', scope='me') as m: m.write('a'); m.write('b'); m.read('c')"""


def post(url, route, **body):
    return httpx2.post(f"{url}/v1/{route}", json={"scope": "acme", **body}, headers=AUTHORIZED, timeout=60).json()


def refuses_connections(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


def test_a_stop_answers_the_request_in_flight(package, server):
    process, asked, go_on = package.serve(), threading.Event(), threading.Event()
    post(package.url, "episodes", text="We moved to Leeds.")

    def hold(call):
        if "<request>" in call.text:
            asked.set()
            go_on.wait(60)

    server.fault = hold
    with ThreadPoolExecutor() as pool:
        recall = pool.submit(post, package.url, "recall", question="Where?", timeout=60)
        assert asked.wait(60)
        process.terminate()
        until(lambda: refuses_connections(package.url))
        go_on.set()
    assert recall.result()["text"] == "We moved to Leeds."
    assert process.wait(60) == 0
    assert package.log == ""


def test_over_stdio_it_stops_at_a_signal_while_its_input_is_open(package):
    process = package.spawn("--stdio", "--scope", "acme")
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["id"] == 1
    process.terminate()
    assert process.wait(60) == 0


def test_it_does_not_start_without_a_token(package):
    done = package.command("serve", "--store", "memory.db", MSTAR_SERVE_TOKEN=" ")
    assert done.returncode == 1
    assert "Set MSTAR_SERVE_TOKEN" in done.stderr
    assert not (package.folder / "memory.db").exists()


def test_over_stdio_it_does_not_start_without_a_scope(package):
    done = package.command("serve", "--store", "memory.db", "--stdio")
    assert (done.returncode, "Add --scope NAME" in done.stderr) == (1, True)


def test_a_port_in_use_is_named(package):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = package.command("serve", "--store", "memory.db", "--port", str(taken.getsockname()[1]))
    assert "Choose another --host or --port" in done.stderr


def test_upgrade_makes_the_calls_that_it_estimated_and_then_none(package):
    assert package.run(sys.executable, "-c", FILL).returncode == 0
    package.install(SOURCE.replace("Note the fact.", "Note each fact."))
    calls = [
        json.loads(package.command("upgrade", "--store", "memory.db", "--json", *more).stdout)["calls"]
        for more in (["--estimate"], [], [])
    ]
    assert calls == [2, 2, 0]


def test_upgrade_makes_no_store(package):
    assert "There is no store at that path" in package.command("upgrade", "--store", "typo.db").stderr


def test_mstar_serves_and_upgrades_a_program(site):
    process = site.spawn("serve", site.notes, "--store", "memory.db", "--port", "0", MSTAR_SERVE_TOKEN=TOKEN)
    url = address_of(process, lambda: site.log)
    post(url, "episodes", text="We moved to Leeds.")
    assert post(url, "recall", question="Where?")["text"] == "We moved to Leeds."
    site.interrupt(process, signal.SIGINT)
    assert process.returncode == 0
    site.notes.write_text(site.notes.read_text().replace("Note the fact.", "Note each fact."))
    assert site.run("upgrade", site.notes, "--store", "memory.db")["calls"] == 1


def test_schemathesis_finds_no_server_error(package):
    package.serve()
    done = package.run(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{package.url}/openapi.json"),
        *("--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--max-examples", "20", "--seed", "1"),
        *("--phases", "examples,fuzzing", "--generation-database", "none"),
    )
    assert done.returncode == 0, done.stdout[-6_000:] + package.log[-4_000:]
    assert "Traceback" not in package.log
