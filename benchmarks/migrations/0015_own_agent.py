import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("benchmarks", "0014_sources_and_appending"),
        ("providers", "0008_call_effort"),
    ]

    operations = [
        migrations.AddField(
            model_name="bench",
            name="answerer",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="providers.modelchoice"
            ),
        ),
        migrations.AddField(
            model_name="bench",
            name="system_prompt",
            field=models.TextField(default=""),
        ),
    ]
