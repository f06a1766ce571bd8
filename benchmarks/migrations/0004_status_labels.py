from django.db import migrations, models

CHOICES = [
    ("running", "running"),
    ("held", "running"),
    ("scored", "scored"),
    ("stopped", "stopped early"),
    ("invalid", "failed"),
    ("not_measured", "not measured"),
]


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0003_initial")]
    operations = [
        migrations.AlterField(
            "evaluation", "status", models.CharField(choices=CHOICES, default="running", max_length=20)
        )
    ]
