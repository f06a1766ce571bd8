from typing import Any

from django.db import migrations


def mark(apps: Any, editor: Any) -> None:
    apps.get_model("programs", "Program").objects.filter(name__regex=r"^r\d+-g\d+$").update(evolved=True)


class Migration(migrations.Migration):
    dependencies = [("programs", "0003_evolved")]

    operations = [migrations.RunPython(mark, migrations.RunPython.noop)]
