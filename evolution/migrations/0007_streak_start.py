from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("evolution", "0006_correct_verdicts")]

    operations = [migrations.RenameField("run", "excused", "streak_start")]
