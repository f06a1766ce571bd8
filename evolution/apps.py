"""Connects the signals that end a public link, and that freeze a link or a published version."""

from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_delete, post_migrate, post_save


class EvolutionConfig(AppConfig):
    name = "evolution"

    def ready(self) -> None:
        post_delete.connect(_member_left, "teams.Membership")
        post_save.connect(_version_saved, "programs.Version")
        post_migrate.connect(_fill_after_upgrade, self)


def _member_left(instance: Any, **_: Any) -> None:
    from evolution.library import sharing

    sharing.end_links_of_those_who_left(instance.team_id)


def _version_saved(instance: Any, **_: Any) -> None:
    from evolution.library import published

    published.freeze(instance)


def _fill_after_upgrade(plan: Any = None, **_: Any) -> None:
    """Freeze the versions and draw the links that lack it. This takes live code, so no migration can."""
    if plan is None:  # the database was flushed, not migrated
        return
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    from evolution.library import published
    from evolution.views import public_report
    from programs.models import Version

    for version in Version.objects.filter(snapshot__isnull=True):
        published.freeze(version)
    public_report.fill_missing_pages()
