from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evolution", "0009_frozen_shares"),
    ]

    operations = [
        migrations.AddField(
            model_name="patch",
            name="original_title",
            field=models.CharField(default="", max_length=200),
        ),
    ]
