from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0017_auto_scorer"), ("evolution", "0012_named_baseline")]
    operations = [
        migrations.AddField(
            "finaltest",
            "reworded",
            models.ForeignKey("benchmarks.evaluation", models.CASCADE, null=True, related_name="+"),
        ),
        migrations.AddField("finaltest", "same_instructions", models.BooleanField(default=False)),
    ]
