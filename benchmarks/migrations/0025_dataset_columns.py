from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0024_episode_trail")]

    operations = [migrations.AddField("dataset", "columns", models.JSONField(null=True))]
