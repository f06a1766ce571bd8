"""Counts a process's traffic in memory, and adds it to the database later, so that no request waits for that."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import F

from deployments.models import BUCKETS, Deployment, Tally
from mstar_runtime.serving.store.events import StoredRecall
from programs.models import Version


class Tallies:
    def __init__(self) -> None:
        self._counts = defaultdict[tuple[datetime, int], Counter[str]](Counter)  # by minute and version's number
        self._lock = threading.Lock()

    def add(self, number: int, when: datetime | None = None, **counts: int) -> None:
        """Add to the columns of a version's tally, for the minute of `when` or else this one."""
        minute = (when or datetime.now(UTC)).replace(second=0, microsecond=0)
        with self._lock:
            self._counts[minute, number].update({column: int(count) for column, count in counts.items()})

    def add_recall(self, number: int, milliseconds: float, *, degraded: bool) -> None:
        bucket = next(column for column, most in BUCKETS.items() if milliseconds <= most)
        self.add(number, None, recalls=1, degraded=degraded, milliseconds=round(milliseconds), **{bucket: 1})

    def add_feedback(self, before: StoredRecall, after: StoredRecall) -> None:
        """Count a recall's feedback in place of any that it had. One that no deployed version made counts nowhere."""
        if after.number and before.helped != after.helped:
            helpful = (after.helped is True) - (before.helped is True)
            unhelpful = (after.helped is False) - (before.helped is False)
            asked = datetime.fromisoformat(after.time).replace(tzinfo=UTC)
            self.add(after.number, asked, helpful=helpful, unhelpful=unhelpful)

    def flush(self, deployment: Deployment) -> None:
        """Add the counts to the database. If that fails, keep them for the next time."""
        with self._lock:
            taken, self._counts = self._counts, defaultdict(Counter)
        if not taken:
            return
        try:
            _save(deployment, taken)
        except BaseException:
            for (minute, number), counts in taken.items():
                self.add(number, minute, **counts)
            raise


@transaction.atomic
def _save(deployment: Deployment, taken: dict[tuple[datetime, int], Counter[str]]) -> None:
    versions = dict(Version.objects.filter(entry=deployment.entry_id).values_list("number", "pk"))
    for minute, number in sorted(taken):  # every process locks the rows in this order
        if number in versions:  # an adopted store may hold the recalls of another name's versions
            _add(deployment.pk, versions[number], minute, taken[minute, number])


def add_call(version: Version, cost: float | None) -> None:
    """Count a call that a paid model answered. Like its line in the ledger, it is saved at once."""
    minute = datetime.now(UTC).replace(second=0, microsecond=0)
    for deployment in Deployment.objects.filter(entry=version.entry_id).values_list("pk", flat=True):
        _add(deployment, version.pk, minute, {"calls": 1, "unpriced_calls": int(cost is None), "cost": cost or 0})


def _add(deployment: int, version: int, minute: datetime, counts: Mapping[str, float]) -> None:
    row = {"deployment_id": deployment, "version_id": version, "minute": minute}
    Tally.objects.bulk_create([Tally(**row)], ignore_conflicts=True)
    Tally.objects.filter(**row).update(**{column: F(column) + count for column, count in counts.items()})
