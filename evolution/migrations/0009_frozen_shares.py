from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("evolution", "0008_merges_and_tool_steps")]

    operations = [
        migrations.AddField(model_name="draft", name="reason", field=models.TextField(default="")),
        migrations.AddField(model_name="share", name="page", field=models.TextField(default="")),
        # Every link showed the source until now.
        migrations.AddField(model_name="share", name="with_source", field=models.BooleanField(default=True)),
        migrations.AlterField(model_name="share", name="with_source", field=models.BooleanField(default=False)),
    ]
