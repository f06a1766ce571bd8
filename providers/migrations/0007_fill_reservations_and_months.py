from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import migrations
from django.db.models import F, Sum


def fill_reservations(apps: Any, schema_editor: Any) -> None:
    calls, accounts, months = (apps.get_model("providers", name).objects for name in ("Call", "Account", "Month"))
    unanswered = calls.filter(status__in=["reserved", "lost"], cost__gt=0)
    for tallies, key in ((accounts, "account"), (accounts, "account__parent"), (months, "month")):
        for pk, cost in list(unanswered.values_list(key).annotate(Sum("cost"))):
            tallies.filter(pk=pk).update(reserved_cost=F("reserved_cost") + cost)


def give_replays_their_month(apps: Any, schema_editor: Any) -> None:
    calls, months = (apps.get_model("providers", name).objects for name in ("Call", "Month"))
    replays = calls.filter(month=None).exclude(connection_id=None)
    made = replays.values_list("team", "created_at").iterator()
    for team, start in {(team, datetime(time.year, time.month, 1, tzinfo=UTC)) for team, time in made}:
        month, _ = months.get_or_create(team_id=team, start=start.date())
        end = (start + timedelta(days=31)).replace(day=1)
        replays.filter(team=team, created_at__gte=start, created_at__lt=end).update(month=month)


class Migration(migrations.Migration):
    dependencies = [("providers", "0006_reservations_and_sums")]
    operations = [
        migrations.RunPython(fill_reservations, migrations.RunPython.noop),
        migrations.RunPython(give_replays_their_month, migrations.RunPython.noop),
    ]
