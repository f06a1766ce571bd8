"""Works out, from what is stored, which cases each evaluation lost and what each team has seen."""

from collections import Counter
from typing import Any

from django.db import migrations

from benchmarks.migrations._fingerprints import fingerprints

_KINDS = {
    "judge": "The judge gave no verdict",
    "episodes": ("A model call failed", "The model failed on"),
    "cut": "The reply was cut",
    "unreadable": "The model's reply",
}


def fill_losses(apps: Any, editor: Any) -> None:
    lost: dict[int, list[list[Any]]] = {}
    results = apps.get_model("benchmarks", "CaseResult").objects.filter(score=None).order_by("case")
    for evaluation, case, scope, trace in results.values_list("evaluation", "case", "case__scope", "trace").iterator():
        kinds = (kind for kind, start in _KINDS.items() if trace.get("reason", "").startswith(start))
        lost.setdefault(evaluation, []).append([case, scope, next(kinds, "unknown")])
    for evaluation, cases in lost.items():
        apps.get_model("benchmarks", "Evaluation").objects.filter(pk=evaluation).update(lost=cases)


def fill_exposure(apps: Any, editor: Any) -> None:
    model = apps.get_model("benchmarks", "Exposure")
    datasets = apps.get_model("benchmarks", "Dataset").objects.order_by("pk")
    for team in set(datasets.values_list("team", flat=True)):
        opened: dict[int, Any] = {}  # when each fingerprint was first open
        uses = Counter[int]()
        for dataset in datasets.filter(team=team):
            for keys in fingerprints(dataset, dataset.cases.filter(sealed=False)).values():
                opened |= {key: opened.get(key, dataset.created_at) for key in keys}
        for dataset in datasets.filter(team=team):
            sealed = fingerprints(dataset, dataset.cases.filter(sealed=True))
            uses.update(dict.fromkeys(set().union(*sealed.values()), dataset.openings.count()))
            _mark_seen(apps, dataset, sealed, opened)
        rows = (model(team_id=team, fingerprint=k, opened=k in opened, uses=uses[k]) for k in {*opened, *+uses})
        model.objects.bulk_create(rows, 500)


def _mark_seen(apps: Any, dataset: Any, sealed: dict[int, set[int]], opened: dict[int, Any]) -> None:
    since = {case: min(times) for case, keys in sealed.items() if (times := [opened[k] for k in keys if k in opened])}
    evaluations = apps.get_model("benchmarks", "Evaluation").objects.filter(bench__dataset=dataset, sealed=True)
    for evaluation in evaluations if since else ():
        cases = (case for ids in evaluation.steps.values_list("cases", flat=True) for case in ids)
        evaluation.seen = sum(case in since and since[case] <= evaluation.created_at for case in cases)
        evaluation.save(update_fields=["seen"])


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0005_losses_and_exposure")]

    operations = [
        migrations.RunPython(fill_losses, migrations.RunPython.noop),
        migrations.RunPython(fill_exposure, migrations.RunPython.noop),
    ]
