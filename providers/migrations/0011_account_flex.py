from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("providers", "0010_reply_original"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="flex",
            field=models.BooleanField(default=False),
        ),
    ]
