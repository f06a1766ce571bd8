from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("benchmarks", "0026_episode_metadata"),
    ]

    operations = [
        migrations.AddField(
            model_name="rehearsal",
            name="rank",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="rehearsal",
            name="ranked",
            field=models.BooleanField(default=False),
        ),
    ]
