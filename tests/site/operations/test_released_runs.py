"""Runs that commit 06679eb left unfinished must finish on every later version, and pay for nothing twice.

The fixtures hold one installation, as a database and as a backup:

1. paused by the provider in the middle of an evaluation;
2. waiting for a review;
3. paused by its cap in the middle of an evaluation;
4. finished and called proven, though its winner lost 18 of 40 test cases, and 20 of them had been open.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from tests.installation import ROOT, Installation
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer

FIXTURES = ROOT / "tests" / "fixtures"
pytestmark = pytest.mark.servers
ADDRESS = ("127.0.77.1", 28417)  # a stored reply belongs to the address that gave it


@pytest.fixture
def server():
    with (
        FileLock(Path(tempfile.gettempdir()) / "mstar-released-runs.lock"),
        ScriptedServer(ScriptedModels(), address=ADDRESS) as server,
    ):
        yield server


def unpack(path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.decompress((FIXTURES / "unfinished-1.sqlite3.gz").read_bytes()))


def paid_prompts(folder):
    unpack(folder / "released.sqlite3")
    with closing(sqlite3.connect(folder / "released.sqlite3")) as db:
        stored = db.execute("SELECT messages FROM providers_storedreply").fetchall()
    return {"\n".join(message["content"] for message in json.loads(messages)) for (messages,) in stored}


def test_unfinished_runs_in_a_database_finish_free_of_repeats(tmp_path, server):
    unpack(tmp_path / "home" / "mstar.sqlite3")
    with Installation(tmp_path, server, team_server=False) as site:
        assert site.run("evolve", "--resume", "1")["status"] == "finished"
        assert site.run("evolve", "--resume", "2", "--review", "auto")["status"] == "finished"
        assert site.run("evolve", "--resume", "3", "--max-calls", "500")["status"] == "finished"
    assert server.calls
    assert {call.text for call in server.calls} & paid_prompts(tmp_path) == set()


def test_unfinished_runs_in_a_backup_finish_and_its_verdict_is_corrected(site):
    site.run("restore", FIXTURES / "unfinished-1.zip")
    assert site.run("evolve", "--resume", "1")["status"] == "finished"
    assert site.run("evolve", "--resume", "2", "--review", "auto")["status"] == "finished"
    test = site.run("evolve", "--resume", "4")["test"]
    assert test["gain"] == pytest.approx(14 / 22)
    assert test["low"] < 0.25
    assert test["lost"]["best"] == 18
    assert test["seen"] == 20
    assert test["proven"] is False
