"""What earlier releases stored must open in this one. Never make the fixtures again: add new ones beside them."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

from benchmarks.models import CaseResult
from evolution.control import steering
from mstar_site.operations.pruning import prune
from providers.models import StoredReply
from tests.installation import Installation
from tests.scripted.models import rows
from workers import disk

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_backup_of_format_1_opens_without_its_secret_key(site):
    assert site.run("restore", FIXTURES / "backup-1.zip")["keys"] is False
    assert "Upgrading" not in site.log
    assert site.run("evolve", "--resume", "1", OPENAI_BASE_URL="")["test"]["best"] == 0.375
    (site.folder / "torn.zip").write_bytes((FIXTURES / "backup-1.zip").read_bytes()[:2_000])
    assert "not a whole Mstar backup" in site.run("restore", "torn.zip", status=1)["error"]


def test_a_database_of_release_1_opens_is_copied_before_an_upgrade_and_a_newer_one_is_refused(tmp_path, server):
    path = tmp_path / "home" / "mstar.sqlite3"
    path.parent.mkdir()
    path.write_bytes(gzip.decompress((FIXTURES / "database-1.sqlite3.gz").read_bytes()))

    def change(sql):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(sql)

    with Installation(tmp_path, server, team_server=False) as site:
        change("DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
        assert site.run("evolve", "--resume", "1")["programs"][1]["title"] == "Keep 4"
        assert len(list(path.parent.glob("before-upgrade-*"))) == 1
        change("INSERT INTO django_migrations (app, name, applied) VALUES ('evolution', '9999_future', '2099-01-01')")
        assert "newer Mstar" in site.run("token", status=1)["error"]


def test_pruning_spares_unfinished_runs(world):
    done = world.evolve(world.dataset(rows(2, 3)), generations=0)
    live = world.evolve(world.dataset(rows(2, 4), "other"), review="every")
    assert prune(world.team, days=1) == {"traces": 0, "replies": 0}
    prune(world.team, days=0)
    assert set(StoredReply.objects.values_list("dataset_id", flat=True)) == {live.bench.dataset_id}
    result = CaseResult.objects.filter(evaluation=done.baseline.evaluation).first()
    assert "was pruned" in world.client().get(result.get_absolute_url()).text
    assert "context" in live.baseline.evaluation.results.first().trace


def test_a_full_disk_pauses_the_run_and_it_resumes_whole(world, monkeypatch):
    from django.db import OperationalError

    from providers.billing import store

    disk.keep_reserve()
    run = world.start(world.dataset(rows(2, 6)), generations=1)
    world.drain(jobs=8)

    def full(*arguments):
        raise OperationalError(
            "database or disk is full" if connection.vendor == "sqlite" else "No space left on device"
        )

    with monkeypatch.context() as patched:
        patched.setattr(store.ledger, "reserve", full)
        assert (world.drain(run).status, world.drain(run).account.lane.reason) == ("paused", disk.FULL)
    steering.resume(run, steering.Actor())
    assert all(each.evaluation.measured == each.evaluation.cases for each in world.drain(run).candidates.all())


def test_the_deployment_checks_are_clean(site):
    process = site.spawn("check", "--deploy", "--fail-level", "WARNING", MSTAR_URL="https://mstar.example")
    assert "no issues" in process.communicate()[0]


def test_a_new_database_has_the_schema_that_the_migrations_make(tmp_path, server):
    def schema(name, *command):
        with Installation(tmp_path / name, server, team_server=False) as site:
            assert site.spawn(*command).wait() == 0
        with closing(sqlite3.connect(tmp_path / name / "home" / "mstar.sqlite3")) as db:
            columns = "SELECT t.name, c.name, c.type, c.[notnull] FROM sqlite_master t, pragma_table_info(t.name) c"
            indexes = (
                "SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL AND tbl_name NOT LIKE 'a%'"
            )
            return set(db.execute(columns)), {name for (name,) in db.execute(indexes) if not name.startswith("django")}

    assert schema("made", "token") == schema("migrated", "migrate")
