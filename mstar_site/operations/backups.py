"""Writes and restores backups: zip files with every row as JSON, which suit both SQLite and PostgreSQL."""

import base64
import json
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import IntegrityError, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from deployments import stores
from deployments.models import Deployment, Process
from mstar_site.operations import startup
from programs.models import MemoryService
from providers import keys
from providers.models import Connection, Source
from teams.errors import Refused
from teams.models import Team
from workers.models import Worker

FORMAT = 1
# Not sessions: a backup signs no one in.
APPS = ("teams", "workers", "providers", "programs", "benchmarks", "evolution", "deployments")
MANIFEST = "manifest.json"
STORES = "deployments"  # the folder of the stores that Mstar made, here as in MSTAR_HOME
_DAMAGE = (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error, IntegrityError)


def write(path: Path) -> dict[str, int]:
    """Write a snapshot while runs go on, and return its row counts. Keys stay encrypted, without the secret key."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch(mode=0o600)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive, _snapshot():
            counts = {model._meta.label_lower: _dump(archive, model) for model in _models(apps)}
            for deployment in Deployment.objects.filter(encrypted_store=""):
                _dump_store(archive, Path(stores.place(deployment)), path.parent)
            migrations = sorted(
                key for key in MigrationExecutor(connection).loader.applied_migrations if key[0] in APPS
            )
            manifest = {"format": FORMAT, "migrations": migrations, "rows": counts, "key_check": keys.encrypt("mstar")}
            archive.writestr(MANIFEST, json.dumps(manifest))
        partial.replace(path)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise Refused(f"Cannot copy a deployment's store into {path}: {error}.") from None
    finally:
        if partial.parent.is_dir():
            partial.unlink(missing_ok=True)
    return counts


def key_fits(path: Path, secret_key: str) -> bool:
    with _opened(path) as (_, manifest):
        return keys.reencrypted(manifest["key_check"], secret_key) != ""


def restore(path: Path, secret_key: str) -> dict[str, int]:
    """Bring the schema to the backup's version, fill it, and migrate it. Return the row counts."""
    with _opened(path) as (archive, manifest), startup.migration_lock():
        applied = {(app, name) for app, name in manifest["migrations"]}
        startup.refuse_newer(applied, "This backup")
        executor = MigrationExecutor(connection)
        if {key for key in executor.loader.applied_migrations if key[0] in APPS} - applied or _has_people():
            raise Refused("This Mstar already holds data. Restore into a new MSTAR_HOME, or an empty database.")
        executor.migrate(list(dict(sorted(applied)).items()))  # the last of each app
        old_models = _models(MigrationExecutor(connection).loader.project_state(sorted(applied)).apps)
        with transaction.atomic():
            counts = {model._meta.label_lower: _load(archive, model) for model in old_models}
            if counts != manifest["rows"]:
                raise ValueError("it holds other rows than its manifest lists")
            for sql in connection.ops.sequence_reset_sql(no_style(), old_models):
                connection.cursor().execute(sql)
            _load_stores(archive)
        startup.migrate(copy_first=False)  # the backup is the copy
        _adopt_restored_rows(secret_key)
    return counts


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise Refused(
                    f"This backup has format {manifest['format']}, and this Mstar reads up to {FORMAT}. Upgrade Mstar."
                )
            yield archive, manifest
    except _DAMAGE as error:
        raise Refused(
            f"{path} is not a whole Mstar backup: {getattr(error, 'strerror', None) or error}. Nothing was restored."
        ) from None


@contextmanager
def _snapshot() -> Iterator[None]:
    """Read from one consistent moment. Django's own transaction would hold SQLite's write lock."""
    connection.cursor().execute(
        "BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    )
    try:
        yield
    finally:
        connection.cursor().execute("ROLLBACK")


def _models(registry: Any) -> list[type[models.Model]]:
    return [model for model in registry.get_models(include_auto_created=True) if model._meta.app_label in APPS]


def _dump(archive: zipfile.ZipFile, model: type[models.Model]) -> int:
    count = 0
    rows = model._base_manager.order_by("pk").values()
    with archive.open(f"{model._meta.label_lower}.jsonl", "w", force_zip64=True) as file:
        batch = list(rows.filter(pk__gt=0)[:500])
        while batch:
            file.write("".join(json.dumps(row, default=_as_text) + "\n" for row in batch).encode())
            count += len(batch)
            batch = list(rows.filter(pk__gt=batch[-1]["id"])[:500])
    return count


def _dump_store(archive: zipfile.ZipFile, store: Path, scratch: Path) -> None:
    """Add a snapshot of a store that may be in use."""
    if store.exists():
        with TemporaryDirectory(dir=scratch) as folder:
            file = Path(folder, store.name)
            with closing(sqlite3.connect(store, 60)) as original, closing(sqlite3.connect(file)) as copy:
                original.backup(copy)
            archive.write(file, f"{STORES}/{store.name}")


def _load_stores(archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if name.startswith(f"{STORES}/"):
            file = settings.MSTAR_HOME / STORES / Path(name).name
            file.parent.mkdir(mode=0o700, exist_ok=True)
            file.touch(mode=0o600)
            with archive.open(name) as stored, file.open("wb") as copy:
                shutil.copyfileobj(stored, copy)


def _as_text(value: date | bytes | memoryview) -> str:
    return value.isoformat() if isinstance(value, date) else base64.b64encode(value).decode()


def _load(archive: zipfile.ZipFile, model: type[models.Model]) -> int:
    fields = {field.attname: field for field in model._meta.concrete_fields}
    for field in fields.values():
        if isinstance(field, models.DateField):
            field.auto_now_add = False  # these are the migrations' own copies of the models
    count = 0
    with archive.open(f"{model._meta.label_lower}.jsonl") as file:
        for lines in iter(lambda: list(islice(file, 500)), []):
            rows = (
                model(**{name: fields[name].to_python(value) for name, value in json.loads(line).items()})
                for line in lines
            )
            count += len(model._base_manager.bulk_create(rows))
    return count


def _has_people() -> bool:
    return Team._meta.db_table in connection.introspection.table_names() and Team.objects.exists()


@transaction.atomic
def _adopt_restored_rows(secret_key: str) -> None:
    """Hand back work that was under way, and encrypt secrets under this installation's key, or drop them."""
    Worker.objects.all().delete()
    Process.objects.all().delete()
    for deployment in Deployment.objects.exclude(encrypted_store=""):
        # With no key it stays unreadable. Dropped, it would mean a new and empty store.
        if store := keys.reencrypted(deployment.encrypted_store, secret_key):
            Deployment.objects.filter(pk=deployment.pk).update(encrypted_store=store)
    for each in Connection.objects.exclude(encrypted_key=""):
        Connection.objects.filter(pk=each.pk).update(encrypted_key=keys.reencrypted(each.encrypted_key, secret_key))
    for service in MemoryService.objects.exclude(encrypted_token=""):
        token = keys.reencrypted(service.encrypted_token, secret_key)
        MemoryService.objects.filter(pk=service.pk).update(encrypted_token=token)
    for source in Source.objects.filter(removed=False):
        address = keys.reencrypted(source.encrypted_address, secret_key)
        Source.objects.filter(pk=source.pk).update(encrypted_address=address, removed=not address)
    for team in Team.objects.exclude(encrypted_webhook=""):
        Team.objects.filter(pk=team.pk).update(encrypted_webhook=keys.reencrypted(team.encrypted_webhook, secret_key))
