"""Prepares the database for a command, so that each works on an empty home and none harms another version's data."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from filelock import FileLock

from teams.accounts import ensure_owner
from teams.errors import Refused

ADVISORY_LOCK = 0x4D535452


def prepare() -> None:
    with migration_lock():
        migrate()
        ensure_owner()


def migrate(*, copy_first: bool = True) -> None:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    refuse_newer(set(loader.applied_migrations), "This database")
    if not connection.introspection.table_names():
        _create_schema(executor)
    elif executor.migration_plan(loader.graph.leaf_nodes()):
        if copy_first and loader.applied_migrations and connection.vendor == "sqlite":
            _copy_before_migrating()
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def refuse_newer(applied: set[tuple[str, str]], what: str) -> None:
    if unknown := applied - MigrationExecutor(connection).loader.disk_migrations.keys():
        raise Refused(
            f"{what} comes from a newer Mstar (it has the migration {'.'.join(min(unknown))}). "
            "Upgrade Mstar; nothing was changed."
        )


@contextmanager
def migration_lock() -> Iterator[None]:
    """Hold a lock, so that processes that start together migrate one at a time."""
    if connection.vendor == "sqlite":
        with FileLock(settings.MSTAR_HOME / "startup.lock"):
            connection.cursor().execute("PRAGMA journal_mode=WAL")
            yield
        return
    # Behind a pooler, a session's lock would outlive us. So a transaction holds it, on a connection of its own.
    with closing(connection.copy()) as holder, closing(connection):
        holder.set_autocommit(False)
        holder.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_LOCK])
        yield


def _create_schema(executor: MigrationExecutor) -> None:
    """Create the tables straight from the models, which takes a tenth of the time of replaying the migrations."""
    with connection.schema_editor() as editor:
        editor.create_model(executor.recorder.Migration)
        for model in apps.get_models():
            editor.create_model(model)
        rows = (executor.recorder.Migration(app=app, name=name) for app, name in executor.loader.disk_migrations)
        executor.recorder.migration_qs.bulk_create(rows)


def _copy_before_migrating() -> None:
    path = settings.MSTAR_HOME / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.sqlite3"
    try:
        with closing(sqlite3.connect(path)) as copy:
            connection.connection.backup(copy)
    except sqlite3.Error as error:
        path.unlink(missing_ok=True)
        raise Refused(
            f"The database must be upgraded, but could not be copied first ({error}). Make room in MSTAR_HOME."
        ) from None
    print(f"Upgrading the database. It was copied to {path} first.", file=sys.stderr)
