from typing import Any

from django.db import migrations, models

BENCHMARKS = ("alfworld", "beam", "healthbench", "locomo", "longmemeval", "prbench")  # token-f1 was a choice for these


def replace_the_default(apps: Any, schema_editor: Any) -> None:
    datasets = apps.get_model("benchmarks", "Dataset").objects
    datasets.filter(scorer="token-f1").exclude(format__in=BENCHMARKS).update(scorer="auto")


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0016_sources"), ("programs", "0007_published_snapshot")]
    operations = [
        migrations.AddField(
            "evaluation",
            "instructed_by",
            models.ForeignKey("programs.program", models.CASCADE, null=True, related_name="+"),
        ),
        migrations.RunPython(replace_the_default, migrations.RunPython.noop),
    ]
