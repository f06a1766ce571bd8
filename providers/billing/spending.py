"""Adds up the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from providers.models import Account, Call
from workers.models import Worker

Subtotal = tuple[Mapping[str, Any], Mapping[str, float]]  # a group's keys, and its figures
_FIGURES = ("sent", "tokens", "spent", "unpriced", "replayed", "saved", "unpriced_replays")


def calls_of(account: Account) -> QuerySet[Call]:
    """Return an account's calls, with those of the editor's tries and of inspections, which share its cap."""
    return Call.objects.filter(account__in=Account.objects.filter(Q(pk=account.pk) | Q(parent=account)))


def totals_by(calls: QuerySet[Call], *keys: str) -> list[dict[str, Any]]:
    return totals_of(subtotals(calls, *keys), *keys)


def subtotals(calls: QuerySet[Call], *keys: str) -> list[Subtotal]:
    """Group the calls by the keys in one pass, which is quick where the keys follow one of the ledger's indexes."""
    groups = calls.values(*keys, "status").annotate(
        lines=Count("*"),
        priced=Count("cost"),
        dollars=Sum("cost"),
        tokens=Sum(F("input_tokens") + F("output_tokens")),
        calls=Sum("count"),
    )
    return [(group, figures) for group in groups if (figures := _figures(group))]


def totals_of(parts: Iterable[Subtotal], *keys: str) -> list[dict[str, Any]]:
    """Add up subtotals by some of their keys."""
    totals = defaultdict[tuple[Any, ...], dict[str, float]](lambda: dict.fromkeys(_FIGURES, 0))
    for group, figures in parts:
        total = totals[tuple(map(group.get, keys))]
        for name, amount in figures.items():
            total[name] += amount
    return [
        {**dict(zip(keys, values, strict=True)), **totals[values], "label": " · ".join(map(str, values))}
        for values in sorted(totals, key=lambda values: [(value is None, value) for value in values])
    ]


def unanswered(calls: QuerySet[Call]) -> dict[str, Any]:
    """Sum the calls that timed out or were killed. They may have been billed, so a cap counts their worst case."""
    killed = Q(status=Call.Status.RESERVED) & ~Q(worker_id__in=Worker.objects.values("pk"))
    return calls.filter(killed | Q(status=Call.Status.LOST)).aggregate(calls=Count("pk"), reserved=Sum("cost"))


def _figures(group: Mapping[str, Any]) -> dict[str, float]:
    """Return a group's figures. The tokens and cost of an unanswered call are a reservation, and are left out."""
    unpriced, dollars = group["lines"] - group["priced"], group["dollars"] or 0
    match group["status"]:
        case Call.Status.ANSWERED:
            return {"sent": group["lines"], "tokens": group["tokens"], "spent": dollars, "unpriced": unpriced}
        case Call.Status.REPLAYED:
            return {"replayed": group["calls"], "saved": dollars, "unpriced_replays": unpriced}
        case Call.Status.RESERVED | Call.Status.LOST:
            return {"sent": group["lines"], "unpriced": unpriced}
    return {}
