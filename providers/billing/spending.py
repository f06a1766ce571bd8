"""The ledger, added up."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from providers.models import Account, Call
from workers.models import Worker

_FIGURES = ("sent", "tokens", "spent", "unpriced", "replayed", "saved", "unpriced_replays")


def calls_of(account: Account) -> QuerySet[Call]:
    """With those of the editor's tries and of looks inside a memory, which share its cap."""
    return Call.objects.filter(account__in=Account.objects.filter(Q(pk=account.pk) | Q(parent=account)))


def totals_by(calls: QuerySet[Call], *keys: str) -> list[dict[str, Any]]:
    """Quick where the keys follow one of the ledger's indexes. `regrouped` gives other groupings from the result."""
    groups = calls.values(*keys, "status").annotate(
        lines=Count("*"),
        priced=Count("cost"),
        dollars=Sum("cost", default=0),
        tokens=Sum(F("input_tokens") + F("output_tokens")),
        calls=Sum("count"),
    )
    return regrouped(({**each, **_figures(each)} for each in groups if each["status"] != Call.Status.FAILED), *keys)


def regrouped(rows: Iterable[Mapping[str, Any]], *keys: str) -> list[dict[str, Any]]:
    totals = defaultdict[tuple[Any, ...], dict[str, Any]](lambda: dict.fromkeys(_FIGURES, 0))
    for row in rows:
        total = totals[tuple(row[key] for key in keys)]
        for figure in _FIGURES:
            total[figure] += row.get(figure, 0)
    return [
        {**dict(zip(keys, values, strict=True)), **totals[values], "label": " · ".join(map(str, values))}
        for values in sorted(totals, key=lambda values: [(value is None, value) for value in values])
    ]


def unanswered(calls: QuerySet[Call]) -> dict[str, Any]:
    """Calls that timed out or were killed in flight.

    The provider may have billed them, so a cap counts them at their worst.
    """
    killed = Q(status=Call.Status.RESERVED) & ~Q(worker_id__in=Worker.objects.values("pk"))
    return calls.filter(killed | Q(status=Call.Status.LOST)).aggregate(calls=Count("pk"), reserved=Sum("cost"))


def _figures(group: Mapping[str, Any]) -> dict[str, float]:
    """The tokens and cost of a call with no answer are its reservation, which is not spend."""
    unpriced = group["lines"] - group["priced"]
    if group["status"] == Call.Status.REPLAYED:
        return {"tokens": 0, "replayed": group["calls"], "saved": group["dollars"], "unpriced_replays": unpriced}
    if group["status"] == Call.Status.ANSWERED:
        return {"sent": group["lines"], "spent": group["dollars"], "unpriced": unpriced}
    return {"tokens": 0, "sent": group["lines"], "unpriced": unpriced}
