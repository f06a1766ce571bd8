from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("evolution", "0003_initial")]
    operations = [migrations.RemoveField("run", "finished_at")]
