"""Reserving a call's worst case against the cap, and settling it afterwards."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import F

from mstar_runtime.chat import Usage
from mstar_runtime.errors import Unavailable
from providers.models import Account, Call
from workers.runner import Interrupted


class CapReached(Unavailable):
    pass


@dataclass(frozen=True)
class Charge:
    """Whom a call is made for."""

    account: Account
    dataset_id: int | None = None
    program_id: int | None = None


@transaction.atomic
def reserve(call: Call) -> int:
    account = Account.objects.select_for_update(of=["self"]).select_related("lane").filter(pk=call.account_id).first()
    if account is None or account.lane.paused:
        raise Interrupted
    _check_cap(account, call)
    call.status = Call.Status.RESERVED
    call.save()
    _add(account.pk, calls=1, cost=call.cost or 0, unpriced_calls=call.cost is None)
    return call.pk


@transaction.atomic
def settle(reserved: Call, status: Call.Status, usage: Usage | None = None) -> None:
    row = Call.objects.filter(pk=reserved.pk)
    if status == Call.Status.LOST:
        row.update(status=status)
        return
    usage = usage or Usage(cost=0)
    tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    row.update(status=status, cost=usage.cost, seconds=usage.seconds, **tokens)
    _add(
        reserved.account_id,
        calls=-(status == Call.Status.FAILED),
        cost=(usage.cost or 0) - (reserved.cost or 0),
        unpriced_calls=(usage.cost is None) - (reserved.cost is None),
    )


@transaction.atomic
def record_replays(account: Account, calls: list[Call]) -> None:
    if _add(account.pk, replays=sum(call.count for call in calls)):
        Call.objects.bulk_create(calls)


def _add(account_id: int | None, **amounts: float) -> int:
    return Account.objects.filter(pk=account_id).update(**{name: F(name) + +value for name, value in amounts.items()})


def _check_cap(account: Account, call: Call) -> None:
    if account.max_calls is not None and account.calls >= account.max_calls:
        raise CapReached(f"The cap of {account.max_calls:,} calls is reached. Raise it to go on.")
    if account.max_cost is not None and account.cost + (call.cost or 0) > account.max_cost:
        raise CapReached(f"The next call could pass the cap of ${account.max_cost:,.2f}. Raise it to go on.")
