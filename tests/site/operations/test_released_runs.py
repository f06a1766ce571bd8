"""What earlier releases stored opens whole, and their unfinished runs finish and pay for nothing twice.

Each fixture holds one installation, as a database and as a backup. Commit 06679eb made `unfinished-1`, with these runs:

1. paused by the provider in the middle of an evaluation;
2. waiting for a review;
3. paused by its cap in the middle of an evaluation;
4. finished and called proven, though its winner lost 18 of 40 test cases, and 20 of them had been open.

Commit 925da0a made `installation-2`. It has a finished run, a run paused by its cap, a published version and a share
link. Of its two draftings, one of plain facts is paused by its cap, and the other has finished.
"""

import gzip
import json
import sqlite3
import tempfile
import urllib.request
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from tests.installation import ROOT, Installation, until
from tests.scripted.models import ScriptedModels
from tests.scripted.server import ScriptedServer

FIXTURES = ROOT / "tests" / "fixtures"
pytestmark = [pytest.mark.servers, pytest.mark.database]
ADDRESS = ("127.0.77.1", 28417)  # a stored reply belongs to the address that gave it


@pytest.fixture
def server():
    with (
        FileLock(Path(tempfile.gettempdir()) / "mstar-released-runs.lock"),
        ScriptedServer(ScriptedModels(), address=ADDRESS) as server,
    ):
        yield server


def unpack(path, name="unfinished-1"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.decompress((FIXTURES / f"{name}.sqlite3.gz").read_bytes()))


def paid_prompts(folder, name="unfinished-1"):
    unpack(folder / "released.sqlite3", name)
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


@pytest.mark.parametrize("kept_as", ["database", "backup"])
def test_a_whole_installation_opens_and_its_paused_work_finishes(tmp_path, server, kept_as):
    backup = FIXTURES / "installation-2.zip"
    with Installation(tmp_path, server, team_server=kept_as == "backup") as site:
        if kept_as == "backup":
            site.run("restore", backup)
        else:
            unpack(tmp_path / "home" / "mstar.sqlite3", "installation-2")
        site.run("backup", "upgraded.zip")
        counts, stored = (manifest_of(path)["rows"] for path in (tmp_path / "upgraded.zip", backup))
        del stored["workers.worker"]
        assert {table: counts[table] for table in stored} == stored

        finished = site.run("evolve", "--resume", "1")
        assert [each["score"] for each in finished["programs"]] == pytest.approx([0.2, 0.3, 0.4])
        assert not server.calls
        assert site.run("evolve", "--resume", "2", "--max-calls", "500")["status"] == "finished"

        site.up()
        (entry,) = site.api("/library")["items"]
        assert (entry["name"], entry["version"], entry["production"]) == ("houses", 1, True)
        with zipfile.ZipFile(backup) as archive:
            link = json.loads(archive.read("evolution.share.jsonl"))
        with urllib.request.urlopen(f"{site.url}/shared/{link['token']}/") as page:
            assert link["page"] in page.read().decode()
        assert [each["answer"] for each in site.api("/draftings/1/drafts")["items"]] == ["study0", "shed0"]
        assert [each["answer"] for each in site.api("/draftings/2/drafts")["items"]] == ["porch0", "attic0"]
        site.api("/draftings/1/resumption", {"max_calls": 50})
        until(lambda: site.api("/draftings/1")["status"] == "finished")
        assert site.api("/draftings/1")["drafted"] > 2
    assert {call.text for call in server.calls} & paid_prompts(tmp_path, "installation-2") == set()


def manifest_of(backup):
    with zipfile.ZipFile(backup) as archive:
        return json.loads(archive.read("manifest.json"))
