"""Counts a process's traffic in memory, and adds it to the database later, so that no request waits for that."""

import threading
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import F

from deployments.models import BUCKETS, Deployment, Tally
from mstar_runtime.serving.store.events import StoredRecall
from programs.models import Version
from providers.billing.db_thread import on_db_thread

CallCounter = Callable[[Version, float | None], None]  # is given each paid call's cost, where that is known
_Counts = defaultdict[tuple[datetime, int], dict[str, float]]  # by minute and version's number


class Tallies:
    def __init__(self) -> None:
        self._counts = _Counts(dict)
        self._lock = threading.Lock()

    def add(self, number: int, when: datetime | None = None, **counts: float) -> None:
        """Add to the columns of a version's tally, for the minute of `when` or else this one."""
        minute = (when or datetime.now(UTC)).replace(second=0, microsecond=0)
        with self._lock:
            sums = self._counts[minute, number]
            for column, count in counts.items():
                sums[column] = sums.get(column, 0) + count

    def add_recall(self, number: int, milliseconds: float, *, degraded: bool) -> None:
        bucket = next(column for column, most in BUCKETS.items() if milliseconds <= most)
        self.add(number, None, recalls=1, degraded=degraded, milliseconds=round(milliseconds), **{bucket: 1})

    def add_call(self, version: Version, cost: float | None) -> None:
        self.add(version.number, calls=1, unpriced_calls=cost is None, cost=cost or 0)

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
            taken, self._counts = self._counts, _Counts(dict)
        if not taken:
            return
        try:
            _save(deployment, taken)
        except BaseException:
            for (minute, number), counts in taken.items():
                self.add(number, minute, **counts)
            raise


@transaction.atomic
def _save(deployment: Deployment, taken: _Counts) -> None:
    versions = dict(Version.objects.filter(entry=deployment.entry_id).values_list("number", "pk"))
    for minute, number in sorted(taken):  # every process locks the rows in this order
        if number in versions:  # an adopted store may hold the recalls of another name's versions
            row = {"deployment_id": deployment.pk, "version_id": versions[number], "minute": minute}
            Tally.objects.bulk_create([Tally(**row)], ignore_conflicts=True)
            sums = {column: F(column) + count for column, count in taken[minute, number].items()}
            Tally.objects.filter(**row).update(**sums)


def save_call(version: Version, cost: float | None) -> None:
    """Count a paid call at once, for a build or a page, which has no tallies of its own to flush later."""
    tallies = Tallies()
    tallies.add_call(version, cost)
    if deployment := on_db_thread(Deployment.objects.filter(entry=version.entry_id).first):
        on_db_thread(tallies.flush, deployment)
