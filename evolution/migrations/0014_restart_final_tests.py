"""A final test that is half done begins again, so that both of its sides answer under the same prompts."""

from typing import Any

from django.db import migrations


def call_off(apps: Any, schema_editor: Any) -> None:
    evaluations = apps.get_model("benchmarks", "Evaluation").objects
    for test in apps.get_model("evolution", "FinalTest").objects.filter(concluded=False):
        sides = [test.baseline_id, test.best_id, test.floor_id, test.seed_id]
        evaluations.filter(pk__in=[*sides, *test.references.values_list("pk", flat=True)]).delete()


class Migration(migrations.Migration):
    dependencies = [("evolution", "0013_reworded_baseline")]
    operations = [migrations.RunPython(call_off, migrations.RunPython.noop)]
