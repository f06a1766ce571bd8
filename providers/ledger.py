"""Reserving a call's worst case against every cap that binds it, and settling it afterwards."""

import time
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from mstar_runtime.chat import Usage
from mstar_runtime.errors import Unavailable
from providers.models import Account, Call, ModelChoice, Month, Pace, Tally
from teams.models import Team
from workers.lease import Lease
from workers.models import Lane, Worker
from workers.runner import Interrupted


class CapReached(Unavailable):
    pass


class NotYet(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass(frozen=True)
class Charge:
    """Whom a call is made for."""

    account: Account
    lease: Lease | None = None  # once it is lost, no more is spent
    program_id: int | None = None

    @property
    def accounts(self) -> QuerySet[Account]:
        return Account.objects.filter(pk__in=[self.account.pk, self.account.parent_id or 0]).order_by("pk")


@dataclass(frozen=True)
class _Cap:
    name: str
    tally: Tally
    cost: float | None
    calls: int | None
    held_cost: float = 0
    held_calls: int = 0


def open_account(
    team: Team,
    label: str,
    *,
    dataset_id: int | None = None,
    urgent: bool = False,
    parent: Account | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
) -> Account:
    lane = Lane.objects.create(team=team, label=label[:100], urgent=urgent)
    caps = {"max_cost": max_cost, "max_calls": max_calls}
    return Account.objects.create(team=team, lane=lane, dataset_id=dataset_id, parent=parent, **caps)


def this_month(team_id: int) -> Month:
    return Month.objects.get_or_create(team_id=team_id, start=timezone.now().date().replace(day=1))[0]


@transaction.atomic
def reserve(call: Call, charge: Charge, choice: ModelChoice) -> int:
    """The built-in reader is not billed, so it is no part of a team's month."""
    accounts = list(charge.accounts.select_for_update(of=["self"], no_key=True).select_related("lane", "team"))
    own = next((account for account in accounts if account.pk == charge.account.pk), None)
    if own is None or own.lane.paused or (charge.lease and not charge.lease.holds):
        raise Interrupted
    caps = [_Cap("The cap", a, a.max_cost, a.max_calls, a.held_cost, a.held_calls) for a in accounts]
    if not choice.builtin:
        call.month = Month.objects.select_for_update(no_key=True).get(pk=this_month(own.team_id).pk)
        caps.append(_Cap("The team's monthly cap", call.month, own.team.monthly_cost, own.team.monthly_calls))
    try:
        for cap in caps:
            _check(cap, call)
    except CapReached:
        if (
            in_flight()
            .filter(
                team=call.team_id, **{"month": call.month} if cap.tally == call.month else {"account__in": accounts}
            )
            .exists()
        ):
            raise NotYet(0.5) from None  # each gives back most of what it reserved
        raise
    _pace(choice)
    call.status = Call.Status.RESERVED
    call.save()
    _add(call, charge, calls=1, cost=call.cost or 0, unpriced_calls=call.cost is None)
    return call.pk


@transaction.atomic
def settle(reserved: Call, charge: Charge, status: Call.Status, usage: Usage | None = None) -> None:
    row = Call.objects.filter(pk=reserved.pk)
    if status == Call.Status.LOST:
        row.update(status=status)
        return
    usage = usage or Usage(cost=0)
    _add(
        reserved,
        charge,
        calls=-(status == Call.Status.FAILED),
        cost=(usage.cost or 0) - (reserved.cost or 0),
        unpriced_calls=(usage.cost is None) - (reserved.cost is None),
    )
    tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    row.update(status=status, cost=usage.cost, seconds=usage.seconds, **tokens)


@transaction.atomic
def record_replays(account: Account, calls: list[Call]) -> None:
    replays = F("replays") + sum(call.count for call in calls)
    ids = sorted(filter(None, [account.pk, account.parent_id]))
    if all(Account.objects.filter(pk=pk).update(replays=replays) for pk in ids):
        Call.objects.bulk_create(calls)


def in_flight() -> QuerySet[Call]:
    recent = timezone.now() - timedelta(seconds=5 * settings.MSTAR_TIMEOUT)  # one whose settling failed stays reserved
    return Call.objects.filter(
        status=Call.Status.RESERVED, worker_id__in=Worker.objects.values("pk"), created_at__gt=recent
    )


def _pace(choice: ModelChoice) -> None:
    """A rate or a concurrency that a person set holds across all workers. The month's lock is held, so they take turns."""
    same_model = in_flight().filter(team=choice.team_id, connection_id=choice.connection_id, model=choice.name)
    if (width := choice.options.get("concurrency")) and same_model.count() >= width:
        raise NotYet(0.05)
    if rate := choice.options.get("per_minute"):
        pace = Pace.objects.get_or_create(connection_id=choice.connection_id or 0, model=choice.name)[0]
        if (early := pace.next_at - time.time()) > 0:
            raise NotYet(min(early, 1))
        pace.next_at = time.time() + 60 / rate
        pace.save()


def _add(call: Call, charge: Charge, **amounts: float) -> None:
    changes = {name: F(name) + +value for name, value in amounts.items()}
    for account_id in sorted(filter(None, [charge.account.pk, charge.account.parent_id])):  # the order of locking
        if not Account.objects.filter(pk=account_id).update(**changes):
            call.account_id = None  # deleted while the call was in flight
    if call.month_id:
        Month.objects.filter(pk=call.month_id).update(**changes)


def _check(cap: _Cap, call: Call) -> None:
    held = "held back for the final test. Raise the cap to go on, or finish now."
    if cap.calls is not None and cap.tally.calls + cap.held_calls >= cap.calls:
        rest = f", but for {cap.held_calls:,} {held}" if cap.held_calls else ". Raise it to go on."
        raise CapReached(f"{cap.name} of {cap.calls:,} calls is reached{rest}")
    if cap.cost is None:
        return
    if call.cost is None and cap.calls is None:
        raise CapReached(
            f"{cap.name} is in money, but {call.model} has no known price. Give it one, or cap the calls too."
        )
    if call.cost and cap.tally.cost + cap.held_cost + call.cost > cap.cost:
        rest = f", of which {dollars(cap.held_cost)} is {held}" if cap.held_cost else ". Raise it to go on."
        raise CapReached(f"The next call could pass {cap.name.lower()} of {dollars(cap.cost)}{rest}")


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount == 0 or amount >= 0.095 else f"${amount:.4f}" if amount >= 0.0001 else "<$0.0001"
