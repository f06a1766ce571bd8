from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0011_unrecorded")]
    operations = [migrations.AddField("bench", "query_sees_earlier", models.BooleanField(default=False))]
