from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("programs", "0008_ask_services_afresh")]

    operations = [  # a scope that is left over from before may hold data
        migrations.AddField("scratchscope", "written", models.BooleanField(default=True)),
        migrations.AlterField("scratchscope", "written", models.BooleanField(default=False)),
    ]
