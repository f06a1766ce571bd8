"""The label of a deployment that real processes serve. perf/switching.py does the same at length, and times it."""

from contextlib import closing

import pytest

from mstar_runtime.serving.journal import Journal
from tests.deployments.switching import Fleet
from tests.installation import Installation
from tests.scripted.models import jsonl, rows

pytestmark = pytest.mark.database


def test_a_promotion_a_rollback_and_a_killed_process_fail_no_request_and_lose_no_write(site, tmp_path):
    site.data.write_text(jsonl(rows(2, 6)))
    fleet = Fleet(site, versions=2)
    outcome = fleet.switch_under_load(promotions=1, clients=3)
    assert (outcome.failed, outcome.stale, outcome.lost) == ([], [], set()), site.log
    assert outcome.written
    assert outcome.versions == {"support@1", "support@2"}

    site.run("backup", backup := tmp_path / "backup.zip")
    key = site.env.get("MSTAR_SECRET_KEY") or (site.folder / "home" / "secret-key").read_text()
    with Installation(tmp_path / "restored", site.server, team_server=False) as restored:
        restored.run("restore", backup, MSTAR_OLD_SECRET_KEY=key)
        again = restored.run("deploy", "support")
    assert (again["token"], again["version"], again["processes"]) == (None, "support@1", [])
    assert again["url"] == fleet.deployed["url"]
    if not site.database:
        [store] = restored.folder.glob("home/deployments/*.sqlite3")
        with closing(Journal(store)) as journal:
            assert all(journal.episode(*each) for each in outcome.written)
