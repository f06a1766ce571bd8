from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0022_update_stored_rows")]
    operations = [
        migrations.AlterField("drafting", "wanted", models.IntegerField(default=0)),
        migrations.RemoveField("bench", "query_sees_earlier"),
    ]
