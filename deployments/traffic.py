"""Adds up a deployment's tallies. It never reads a recall, so its time does not grow with the traffic."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import Any, Self

from django.db import transaction
from django.db.models import F, QuerySet, Sum, TextField
from django.db.models.functions import Cast, Substr
from django.utils import timezone

from deployments.models import BUCKETS, Deployment, Tally

KEPT = timedelta(days=31)  # after which minutes are folded into one tally for each version
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Counts:
    requests: int = 0
    errors: int = 0
    writes: int = 0
    recalls: int = 0
    degraded: int = 0
    helpful: int = 0
    unhelpful: int = 0
    milliseconds: float = 0
    calls: int = 0
    unpriced_calls: int = 0
    cost: float = 0
    buckets: tuple[int, ...] = (0,) * len(BUCKETS)

    @classmethod
    def of(cls, sums: dict[str, Any]) -> Self:
        return cls(**{name: sums[name] for name in _PLAIN}, buckets=tuple(sums[name] for name in BUCKETS))

    @property
    def ratings(self) -> int:
        return self.helpful + self.unhelpful

    @property
    def helpful_share(self) -> float | None:
        return self.helpful / self.ratings if self.ratings > 0 else None

    @property
    def degraded_share(self) -> float | None:
        return self.degraded / self.recalls if self.recalls else None

    @property
    def mean_milliseconds(self) -> float | None:
        return self.milliseconds / self.recalls if self.recalls else None

    @property
    def within(self) -> dict[float, int]:
        """Return how many recalls took at most each number of milliseconds."""
        return dict(zip(BUCKETS.values(), accumulate(self.buckets), strict=True))

    @property
    def nearly_all_within(self) -> float | None:
        """Return the first bound in milliseconds that 95% of the recalls kept. It may be infinite."""
        return next((most for most, count in self.within.items() if count and count >= 0.95 * self.recalls), None)


_PLAIN = [each.name for each in fields(Counts) if each.name != "buckets"]
_COLUMNS = [*_PLAIN, *BUCKETS]


@dataclass(frozen=True)
class Span:
    """A stretch of time that ends now, cut into steps."""

    words: str
    unit: str
    step: timedelta
    steps: int
    tick_every: int
    clock: str  # the format of a step's start
    chars: int  # how much of a written time names its step

    def starts(self) -> list[datetime]:
        last = LONG_AGO + (timezone.now() - LONG_AGO) // self.step * self.step
        return [last - back * self.step for back in range(self.steps, -1, -1)]


SPANS = {
    "hour": Span("hour", "minute", timedelta(minutes=1), 60, 15, "%H:%M", 16),
    "day": Span("24 hours", "hour", timedelta(hours=1), 24, 6, "%H:%M", 13),
    "month": Span("30 days", "day", timedelta(days=1), 30, 10, "%d %b", 10),
}


def total(parts: Iterable[Counts]) -> Counts:
    listed = [Counts(), *parts]
    buckets = tuple(map(sum, zip(*(each.buckets for each in listed), strict=True)))
    return Counts(**{name: sum(getattr(each, name) for each in listed) for name in _PLAIN}, buckets=buckets)


def by_version(deployment: Deployment, since: datetime = LONG_AGO) -> dict[int, Counts]:
    """Return each version's counts, by its id, from the minute of `since` on."""
    rows = deployment.tallies.filter(minute__gte=since.replace(second=0, microsecond=0))
    return {sums["version"]: Counts.of(sums) for sums in _sums(rows, "version")}


def over_time(deployment: Deployment, span: Span, starts: list[datetime]) -> dict[int, dict[int, Counts]]:
    """Return the counts by version's id, and then by the index of their step in `starts`."""
    # Django truncates a time on SQLite by calling Python for each row, which is several times slower than this.
    written = Substr(Cast("minute", TextField()), 1, span.chars)
    indexes = {f"{start:%Y-%m-%d %H:%M}"[: span.chars]: index for index, start in enumerate(starts)}
    rows = deployment.tallies.filter(minute__gte=starts[0], minute__lt=starts[-1] + span.step)
    found = defaultdict[int, dict[int, Counts]](dict)
    for sums in _sums(rows.annotate(step=written), "step", "version"):
        found[sums["version"]][indexes[sums["step"]]] = Counts.of(sums)
    return dict(found)


@transaction.atomic
def fold_old(deployment: Deployment) -> None:
    """Fold the minutes that no chart shows into one tally for each version, so that the totals stay quick."""
    old = deployment.tallies.filter(minute__gt=LONG_AGO, minute__lt=timezone.now() - KEPT).order_by("minute", "pk")
    rows = Tally.objects.filter(pk__in=list(old.select_for_update().values_list("pk", flat=True)[:900]))
    for sums in _sums(rows, "version"):
        folded, _ = deployment.tallies.get_or_create(version_id=sums["version"], minute=LONG_AGO)
        Tally.objects.filter(pk=folded.pk).update(**{name: F(name) + sums[name] for name in _COLUMNS})
    rows.delete()


def _sums(rows: QuerySet[Tally], *keys: str) -> list[dict[str, Any]]:
    summed = rows.values_list(*keys).annotate(*(Sum(name) for name in _COLUMNS)).order_by(*keys)
    return [dict(zip([*keys, *_COLUMNS], row, strict=True)) for row in summed]
