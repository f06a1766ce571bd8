from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("providers", "0007_fill_reservations_and_months"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="effort",
            field=models.CharField(default="", max_length=20),
        ),
    ]
