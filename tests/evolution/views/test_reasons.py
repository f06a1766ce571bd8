from importlib import import_module

from django.apps import apps

from benchmarks.scorers.matching import f1_of
from tests.scripted.models import rows


def test_a_stored_reason_is_mended_to_read_as_a_new_one(world):
    first, second = world.evaluate(dataset=world.dataset(rows(1, 2))).results.all()
    for result, others in ((first, 1), (second, 11)):
        result.trace["reason"] = f"The answer has 2 of the 2 expected words, and {others} others."
        result.save()
    import_module("benchmarks.migrations.0022_update_stored_rows").mend_reasons(apps, None)
    for result, given in ((first, 3), (second, 13)):
        result.refresh_from_db()
        assert result.trace["reason"] == f1_of(2, given, 2).reason
