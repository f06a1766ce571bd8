"""The ledger, added up."""

from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from providers.models import Account, Call
from workers.models import Worker

_SENT = Q(status__in=[Call.Status.ANSWERED, Call.Status.RESERVED, Call.Status.LOST])
_REPLAYED = Q(status=Call.Status.REPLAYED)


def calls_of(account: Account) -> QuerySet[Call]:
    """With those of the editor's tries and of looks inside a memory, which share its cap."""
    return Call.objects.filter(account__in=Account.objects.filter(Q(pk=account.pk) | Q(parent=account)))


def totals_by(calls: QuerySet[Call], *keys: str) -> list[dict[str, Any]]:
    grouped = (
        calls.exclude(status=Call.Status.FAILED)
        .values(*keys)
        .annotate(
            sent=Count("pk", filter=_SENT),
            tokens=Sum(F("input_tokens") + F("output_tokens"), filter=_SENT, default=0),
            spent=Sum("cost", filter=_SENT, default=0),
            unpriced=Count("pk", filter=_SENT & Q(cost=None)),
            replayed=Sum("count", filter=_REPLAYED, default=0),
            saved=Sum("cost", filter=_REPLAYED, default=0),
            unpriced_replays=Count("pk", filter=_REPLAYED & Q(cost=None)),
        )
    )
    return [{**row, "label": " · ".join(str(row[key]) for key in keys)} for row in grouped.order_by(*keys)]


def unanswered(calls: QuerySet[Call]) -> dict[str, Any]:
    """Calls that timed out or were killed in flight.

    The provider may have billed them, so they count at their worst.
    """
    killed = Q(status=Call.Status.RESERVED) & ~Q(worker_id__in=Worker.objects.values("pk"))
    return calls.filter(killed | Q(status=Call.Status.LOST)).aggregate(calls=Count("pk"), reserved=Sum("cost"))
