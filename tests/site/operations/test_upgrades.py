import gzip
import sqlite3
from contextlib import closing

import pytest

from tests.installation import ROOT, Installation

pytestmark = pytest.mark.database

FIXTURES = ROOT / "tests" / "fixtures"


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


@pytest.mark.servers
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
