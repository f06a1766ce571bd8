from typing import Any

from django.db import migrations, models


def end_links_of_those_who_left(apps: Any, schema_editor: Any) -> None:
    members = apps.get_model("teams", "Membership").objects.filter(
        team=models.OuterRef("team"), user=models.OuterRef("by")
    )
    apps.get_model("evolution", "Share").objects.exclude(models.Exists(members)).delete()


class Migration(migrations.Migration):
    """The pages of existing links are filled in once every migration has run: see evolution.apps."""

    dependencies = [("evolution", "0008_merges_and_tool_steps")]

    operations = [
        migrations.AddField(model_name="draft", name="reason", field=models.TextField(default="")),
        migrations.AddField(model_name="share", name="page", field=models.TextField(default="")),
        migrations.AddField(model_name="share", name="with_source", field=models.BooleanField(default=False)),
        migrations.RunPython(end_links_of_those_who_left, migrations.RunPython.noop),
    ]
