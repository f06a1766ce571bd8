from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64, unique=True)),
                ("content", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("status", models.IntegerField(null=True)),
                ("location", models.TextField(default="")),
                ("body", models.BinaryField(null=True)),
                ("team_id", models.BigIntegerField(null=True)),
                ("session", models.CharField(default="", max_length=40)),
            ],
        ),
    ]
