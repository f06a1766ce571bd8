from typing import Any

from django.db import migrations


def rename(apps: Any, schema_editor: Any) -> None:
    apps.get_model("programs", "Program").objects.filter(builtin=True, name="mem0").update(name="mem0-style")


class Migration(migrations.Migration):
    dependencies = [("programs", "0009_written_scopes")]
    operations = [migrations.RunPython(rename, migrations.RunPython.noop)]
