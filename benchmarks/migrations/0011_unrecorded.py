from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("benchmarks", "0010_fill_histories"),
    ]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="unrecorded",
            field=models.BooleanField(default=False),
        ),
    ]
