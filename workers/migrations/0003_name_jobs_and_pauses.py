"""Jobs named their handlers by module, and a pause had only its words."""

from typing import Any

from django.db import migrations

_JOBS = {
    "evolution.search.conductor.conduct": "conduct-run",
    "evolution.search.preparing.choose_cases": "choose-cases",
    "evolution.search.preparing.choose_rotating": "choose-rotating-cases",
    "evolution.search.reflecting.reflect": "reflect",
    "evolution.search.deadlines.expire": "expire-review",
    "evolution.playground.perform": "play",
    "benchmarks.evaluations.perform_step": "evaluate-step",
    "benchmarks.evaluations.retry_step": "retry-step",
    "benchmarks.inspections.perform": "inspect-memory",
    "benchmarks.drafting.perform": "draft-cases",
    "benchmarks.uploads.perform": "import-upload",
    "providers.webhooks.deliver": "deliver-notice",
}
_PAUSES = {
    "person": r"^Paused by ",
    "monthly_cap": r"^The (next call could pass the )?team's monthly cap ",
    "cap": r"^The (next call could pass the )?cap ",
    "disk": r"^The disk ",
    "failure": r"^(Mstar failed|No seed could|The final test could not|\d+ generations in a row)",
    "outage": r"",
}


def name_them(apps: Any, editor: Any) -> None:
    for path, name in _JOBS.items():
        apps.get_model("workers", "Job").objects.filter(handler=path).update(handler=name)
    unsorted = apps.get_model("workers", "Lane").objects.filter(paused=True, pause_kind="")
    for kind, words in _PAUSES.items():
        unsorted.filter(reason__regex=words).update(pause_kind=kind)


class Migration(migrations.Migration):
    dependencies = [("workers", "0002_pause_kind")]

    operations = [migrations.RunPython(name_them)]
