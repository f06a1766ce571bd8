from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("providers", "0009_sources"),
    ]

    operations = [
        migrations.AddField(
            model_name="storedreply",
            name="original",
            field=models.TextField(default=""),
        ),
    ]
