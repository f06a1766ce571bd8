import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from mstar_runtime.serving.journal import Journal
from tests.runtime.serving.stores import on_sqlite
from tests.servers import pgbouncer

on_postgres = pytest.mark.parametrize("store", [pytest.param("postgresql", marks=pytest.mark.database)], indirect=True)
SESSION = (
    "SELECT current_setting('search_path'), current_setting('lock_timeout'), "
    "(SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors WHERE is_holdable), "
    "(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
)


@on_postgres
def test_behind_pgbouncer_a_journal_and_an_application_each_see_their_own_tables(store):
    with pgbouncer(store, sessions=1) as url, psycopg.connect(url, autocommit=True, prepare_threshold=None) as hers:
        hers.execute("CREATE TABLE events AS SELECT 'hers' AS body; CREATE TEMP TABLE facts (other TEXT)")
        session = hers.execute(SESSION).fetchall()
        with closing(Journal(url)) as journal:
            for number in range(8):  # psycopg prepares a statement at its sixth use
                journal.run("INSERT INTO facts VALUES (?, 'ours')", f"fact {number}")
                assert hers.execute("SELECT * FROM events").fetchall() == [("hers",)]
                assert hers.execute(SESSION).fetchall() == session
                hers.execute("RESET ALL")
                assert journal.run("SELECT count(*) FROM events") == [(0,)]


@on_postgres
def test_behind_pgbouncer_mstar_itself_leaves_nothing_in_a_session(store, tmp_path):
    with pgbouncer(store, sessions=2) as url, psycopg.connect(url, autocommit=True, prepare_threshold=None) as hers:
        session = hers.execute(SESSION).fetchall()
        settings = {"DJANGO_SETTINGS_MODULE": "mstar_site.settings", "MSTAR_SECRET_KEY": "k" * 50, "DATABASE_URL": url}
        env = os.environ | settings | {"MSTAR_HOME": str(tmp_path)}
        subprocess.run([sys.executable, "manage.py", "load", "sample"], env=env, check=True)
        assert [hers.execute(SESSION).fetchall() for _ in range(2)] == [session, session]


@on_sqlite
def test_no_page_is_checkpointed_while_another_connection_may_commit(store):
    with closing(Journal(store)) as journal, closing(sqlite3.connect(store, isolation_level=None)) as other:
        journal.run("INSERT INTO facts VALUES ('new', 'only in the log')")
        written = store.stat()
        other.execute("BEGIN IMMEDIATE")
        assert not journal.database.scrub(0)
        assert (store.stat().st_size, store.stat().st_mtime_ns) == (written.st_size, written.st_mtime_ns)
        other.execute("COMMIT")
        assert journal.database.scrub(0)
        assert store.with_name(f"{store.name}-wal").stat().st_size == 0
