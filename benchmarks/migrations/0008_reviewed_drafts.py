from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("benchmarks", "0007_rehearsal"),
    ]

    operations = [
        migrations.AddField(
            model_name="drafting",
            name="reviewed",
            field=models.IntegerField(default=0),
        ),
    ]
