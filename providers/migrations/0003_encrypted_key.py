from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("providers", "0002_initial")]
    operations = [migrations.RenameField("connection", "sealed_key", "encrypted_key")]
