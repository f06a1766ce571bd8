"""What was stored under the earlier default scorer and prompts."""

from importlib import import_module

import pytest
from django.apps import apps

from benchmarks.models import Dataset
from tests.scripted.models import rows

pytestmark = [pytest.mark.searches, pytest.mark.database]


def test_only_the_old_default_becomes_auto(world):
    for name, scorer in [("plain", "token-f1"), ("chosen", "contains"), ("benchmark", "token-f1")]:
        world.dataset(rows(1, 2), name, scorer=scorer)
    Dataset.objects.filter(name="benchmark").update(format="locomo")
    import_module("benchmarks.migrations.0017_auto_scorer").replace_the_default(apps, None)
    scorers = dict(Dataset.objects.values_list("name", "scorer"))
    assert scorers == {"plain": "auto", "chosen": "contains", "benchmark": "token-f1"}


def test_a_final_test_that_is_half_done_begins_again(world):
    run = world.start(generations=0)
    while not run.tests.filter(baseline__status="scored").exists():
        world.drain(run, jobs=1)
    begun = run.tests.get().baseline_id
    import_module("evolution.migrations.0014_restart_final_tests").call_off(apps, None)
    assert world.drain(run).verdict.baseline_id != begun
