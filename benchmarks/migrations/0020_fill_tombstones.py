"""What a dataset knew that its store had forgotten, the whole team now knows."""

from typing import Any

from django.db import migrations


def fill(apps: Any, schema_editor: Any) -> None:
    dataset, sources, tombstone = (apps.get_model("benchmarks", name) for name in ("Dataset", "Source", "Tombstone"))
    for source in sources.objects.select_related("dataset"):
        register = source.register
        forgotten, cleared = register.get("forgotten", {}), register.get("cleared", {})
        marks = {f"episode {name}" for name in forgotten} | {f"recalls {scope}" for scope in cleared}
        # What is still to be erased gets no tombstone, so that the next load of the store erases it.
        for seq, (name, *_) in register.get("episodes", {}).items():
            if int(seq) < forgotten.get(name, 0):
                marks.discard(f"episode {name}")
        for scope, head in register.get("recalls", {}).values():
            if head < cleared.get(scope, 0):
                marks.discard(f"recalls {scope}")
        versions = dataset._base_manager.filter(team=source.team_id, name=source.dataset.name)
        until = versions.latest("created_at").created_at
        tombstone.objects.bulk_create(tombstone(team_id=source.team_id, mark=each, until=until) for each in marks)


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0019_tombstones")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
