"""A model's pacing was among its options, and so part of its identity."""

import hashlib
import json
from typing import Any

from django.db import migrations


def move(apps: Any, editor: Any) -> None:
    """Of rows that differ only in pace, the newest that is offered wins. Every row stays, since scores name it."""
    choices, paces = (apps.get_model("providers", name).objects for name in ("ModelChoice", "Pace"))
    for choice in choices.exclude(connection=None).order_by("-offered", "-pk"):
        pacing = {name: choice.options.pop(name) for name in ("concurrency", "per_minute") if name in choice.options}
        if not pacing:
            continue
        pace = paces.get_or_create(connection_id=choice.connection_id, model=choice.name)[0]
        paces.filter(pk=pace.pk, concurrency=None, per_minute=None).update(**pacing)
        identity = json.dumps([choice.team_id, choice.connection_id, choice.name, choice.options], sort_keys=True)
        digest = hashlib.sha256(identity.encode()).hexdigest()
        if not choices.filter(digest=digest).exists():
            choice.digest = digest
        choice.save()


class Migration(migrations.Migration):
    dependencies = [("providers", "0004_pace_and_tool_calls")]

    operations = [migrations.RunPython(move)]
