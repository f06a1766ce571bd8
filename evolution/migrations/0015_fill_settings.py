"""A run that was stored before these settings existed goes on without what they turn on."""

from typing import Any

from django.db import migrations

OFF = {"rehearsals": False, "tool_steps": 0, "merging": False, "wide_brief": False}


def fill(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("evolution", "Run").objects
    for pk, stored in list(runs.values_list("pk", "stored_settings")):
        runs.filter(pk=pk).update(stored_settings=OFF | stored)


class Migration(migrations.Migration):
    dependencies = [("evolution", "0014_restart_final_tests")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
