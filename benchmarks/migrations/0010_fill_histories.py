from typing import Any

from django.db import migrations

from benchmarks.migrations._fingerprints import history_of


def fill(apps: Any, schema_editor: Any) -> None:
    for scope in list(apps.get_model("benchmarks", "Scope").objects.all()):
        scope.history = history_of(scope.episodes.values_list("text", flat=True).iterator())
        scope.save(update_fields=["history"])


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0009_clocks_and_parts")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
