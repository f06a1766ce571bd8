"""A stored verdict's interval allows for the cases that its programs lost."""

from typing import Any

from django.db import migrations


def forget_gains(apps: Any, editor: Any) -> None:
    """Where none is stored, the gain is worked out from the evaluations."""
    for test in apps.get_model("evolution", "FinalTest").objects.select_related("baseline", "best"):
        if test.baseline.lost or test.best.lost:
            test.stored_gain = None
            test.save(update_fields=["stored_gain"])


class Migration(migrations.Migration):
    dependencies = [("benchmarks", "0006_fill_losses_and_exposure"), ("evolution", "0005_final_tests")]

    operations = [migrations.RunPython(forget_gains, migrations.RunPython.noop)]
