"""Brings draftings of plain facts, and reasons that say "1 others", to the form in which they are stored now."""

import re
from typing import Any

from django.db import migrations


def plan_facts(apps: Any, schema_editor: Any) -> None:
    draftings = apps.get_model("benchmarks", "Drafting").objects
    for drafting in draftings.filter(wanted=None):
        drafting.wanted = len(drafting.episodes)
        drafting.episodes = [["fact", each, 0] if isinstance(each, int) else each for each in drafting.episodes]
        drafting.save(update_fields=["wanted", "episodes"])
    for drafting in draftings.all():
        drafting.drafts = [{"kind": "fact", **draft} for draft in drafting.drafts]
        drafting.save(update_fields=["drafts"])


def mend_reasons(apps: Any, schema_editor: Any) -> None:
    results = apps.get_model("benchmarks", "CaseResult").objects
    for pk in list(results.filter(trace__reason__icontains="and 1 others").values_list("pk", flat=True)):
        trace = results.get(pk=pk).trace
        reason = re.sub(r"^(The answer has \d+ of the \d+ expected words, and 1 other)s", r"\1", trace["reason"])
        results.filter(pk=pk).update(trace=trace | {"reason": reason})


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0021_dataset_mask")]
    operations = [
        migrations.RunPython(plan_facts, migrations.RunPython.noop),
        migrations.RunPython(mend_reasons, migrations.RunPython.noop),
    ]
