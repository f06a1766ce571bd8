from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("benchmarks", "0008_reviewed_drafts"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="utc_offset",
            field=models.SmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="episode",
            name="utc_offset",
            field=models.SmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="scope",
            name="history",
            field=models.CharField(default="", max_length=40),
        ),
        migrations.AddField(
            model_name="uploadedfile",
            name="continues",
            field=models.BooleanField(default=False),
        ),
    ]
