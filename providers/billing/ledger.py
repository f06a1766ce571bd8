"""Reserves a call's worst case against every cap that binds it, and settles it afterwards."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from mstar_runtime.calls.call_store import Superseded
from mstar_runtime.chat import Usage
from mstar_runtime.errors import Unavailable
from providers.models import Account, Call, ModelChoice, Month, StoredReply, Tally
from teams.models import Team
from workers import jobs
from workers.lease import Lease
from workers.models import Lane, Worker
from workers.runner import Interrupted, Paused

_ADD = """
    UPDATE {} SET calls = calls + %s, cost = cost + %s, reserved_cost = reserved_cost + %s,
        unpriced_calls = unpriced_calls + %s
    WHERE id = %s RETURNING id
"""
_SETTLE = """
    UPDATE providers_call SET status = %s, cost = %s, seconds = %s, input_tokens = %s, output_tokens = %s
    WHERE id = %s RETURNING id
"""
_SAME_REQUEST = """
    SELECT EXISTS (SELECT 1 FROM providers_storedreply WHERE "key" = %s), EXISTS (
        SELECT 1 FROM providers_call WHERE status = 'reserved' AND team_id = %s AND "key" = %s AND worker_id != %s
    )
"""
_PACE = "SELECT concurrency, per_minute FROM providers_pace WHERE connection_id = %s AND model = %s"
_STATE = """
    SELECT lane.paused, EXISTS (SELECT 1 FROM workers_job WHERE id = %s AND worker_id = %s),
        team.monthly_cost, team.monthly_calls, account.max_cost IS NOT NULL OR account.max_calls IS NOT NULL
    FROM providers_account account
    JOIN workers_lane lane ON lane.id = account.lane_id JOIN teams_team team ON team.id = account.team_id
    WHERE account.id = %s
"""


class CapReached(Paused):
    """The next call could pass a cap."""


class NotFree(Unavailable):
    """Work that was to be free needs a reply that is not stored."""


class NotYet(Exception):
    """The call must wait so many seconds, and then try to reserve again."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass(frozen=True)
class Charge:
    """The account and the work that a call is made for."""

    account: Account
    lease: Lease | None = None  # once it is lost, no more is spent
    program_id: int | None = None
    free: bool = False  # stored replies may be used, and nothing may be sent
    earlier_tests: int = 0  # in a run's final test, how many scores its earlier final tests gave
    watcher: Callable[[str], None] | None = None  # a command's progress line

    def report(self, doing: str) -> None:
        """Tell whoever waits for the work what it is doing, or with "" that it is done."""
        if self.lease:
            jobs.report(self.lease, doing)
        if self.watcher:
            self.watcher(doing)

    @property
    def work(self) -> str:
        """Name the piece of work: a comparison, a run, or a later final test of that run.

        What can change out of our sight, an outside memory or an answering endpoint, is replayed only under one name.
        """
        account = self.account.parent or self.account
        return f"work {account.pk} of {int(account.created_at.timestamp())}, after {self.earlier_tests}"

    @property
    def accounts(self) -> QuerySet[Account]:
        return Account.objects.filter(pk__in=[self.account.pk, self.account.parent_id or 0]).order_by("pk")


@dataclass(frozen=True)
class _Cap:
    name: str
    tally: Tally  # with the new call already in it
    calls_under_it: Q
    cost: float | None
    calls: int | None
    held_cost: float = 0
    held_calls: int = 0
    kind: Lane.Pause = Lane.Pause.CAP


def open_account(
    team: Team,
    label: str,
    *,
    dataset_id: int | None = None,
    urgent: bool = False,
    flex: bool = False,
    parent: Account | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
) -> Account:
    lane = Lane.objects.create(team=team, label=label[:100], urgent=urgent)
    return Account.objects.create(
        team=team, lane=lane, dataset_id=dataset_id, parent=parent, flex=flex, max_cost=max_cost, max_calls=max_calls
    )


@transaction.atomic
def delete_accounts(accounts: QuerySet[Account]) -> None:
    """Delete these accounts and their children, with their lanes and work. Their calls stay in the ledger.

    Every new line of the ledger updates its account first, so under these locks none can come to name one that is gone.
    """
    ids = list(accounts.values_list("pk", flat=True))
    family = Account.objects.filter(Q(pk__in=ids) | Q(parent__in=ids)).order_by("pk")
    lanes = list(family.values_list("lane", flat=True))
    for lane in lanes:
        Lane.lock(lane)
    list(family.select_for_update())
    Lane.objects.filter(pk__in=lanes).delete()


def this_month(team_id: int) -> Month:
    return Month.objects.get_or_create(team_id=team_id, start=_month_start())[0]


def _month_start() -> date:
    return timezone.now().date().replace(day=1)


@transaction.atomic
def reserve(call: Call, charge: Charge, choice: ModelChoice) -> int:
    """Enter a call at its worst case, and return its id. The built-in reader is no part of a team's month.

    The tallies are raised first, which locks them. A cap that is then found to be passed undoes it all.
    """
    call.month_id = None if choice.builtin else _month_id(call.team_id)
    _add(call, charge, calls=1, spent=0, reserved=call.cost or 0, unpriced_calls=call.cost is None)
    _yield_to_same_request(call)
    for cap in _caps(call, charge):
        try:
            _check(cap, call)
        except CapReached:
            if in_flight().filter(cap.calls_under_it).exists():
                raise NotYet(0.5) from None  # each gives back most of what it reserved
            raise
    _keep_pace(choice)
    call.status = Call.Status.RESERVED
    call.save()
    return call.pk


def _yield_to_same_request(call: Call) -> None:
    """Raise if another process has this request in flight or stored. One statement looks for both, to miss neither."""
    [(stored, reserved)] = _rows(_SAME_REQUEST, call.key, call.team_id, call.key, call.worker_id or 0)
    if stored:
        raise Superseded
    if reserved and in_flight().filter(team=call.team_id, key=call.key).exists():
        raise NotYet(0.2)
    if reserved and StoredReply.objects.filter(key=call.key).exists():
        raise Superseded


def _month_id(team_id: int) -> int:
    known = _rows("SELECT id FROM providers_month WHERE team_id = %s AND start = %s", team_id, _month_start())
    return int(known[0][0]) if known else this_month(team_id).pk


def _caps(call: Call, charge: Charge) -> Iterator[_Cap]:
    lease = charge.lease
    state = _rows(_STATE, lease and lease.job_id, lease and lease.worker_id, charge.account.pk)
    if not state:
        raise Interrupted
    [(paused, lease_holds, monthly_cost, monthly_calls, capped)] = state
    if paused or (lease and not lease_holds):
        raise Interrupted
    for account in charge.accounts if capped or charge.account.parent_id else ():
        under = Q(account=account) | Q(account__parent=account)
        yield _Cap(
            "The cap", account, under, account.max_cost, account.max_calls, account.held_cost, account.held_calls
        )
    if call.month_id and (monthly_cost, monthly_calls) != (None, None):
        month = Month.objects.get(pk=call.month_id)
        yield _Cap(
            "The team's monthly cap", month, Q(month=month), monthly_cost, monthly_calls, kind=Lane.Pause.MONTHLY_CAP
        )


@transaction.atomic
def settle(reserved: Call, charge: Charge, status: Call.Status, usage: Usage | None = None) -> None:
    if status == Call.Status.LOST:
        Call.objects.filter(pk=reserved.pk).update(status=status)
        return
    usage = usage or Usage(cost=0)
    _add(
        reserved,
        charge,
        calls=-1 if status == Call.Status.FAILED else 0,
        spent=usage.cost or 0,
        reserved=-(reserved.cost or 0),
        unpriced_calls=(usage.cost is None) - (reserved.cost is None),
    )
    _rows(_SETTLE, status.value, usage.cost, usage.seconds, usage.input_tokens, usage.output_tokens, reserved.pk)


@transaction.atomic
def record_replays(account: Account, calls: list[Call]) -> None:
    for call in calls:
        call.month_id = call.connection_id and _month_id(call.team_id)
    replays = F("replays") + sum(call.count for call in calls)
    ids = sorted(filter(None, [account.pk, account.parent_id]))
    if all(Account.objects.filter(pk=pk).update(replays=replays) for pk in ids):
        Call.objects.bulk_create(calls)


def in_flight() -> QuerySet[Call]:
    recent = timezone.now() - timedelta(seconds=5 * settings.MSTAR_TIMEOUT)  # one whose settling failed stays reserved
    return Call.objects.filter(
        status=Call.Status.RESERVED, worker_id__in=Worker.objects.values("pk"), created_at__gt=recent
    )


def _keep_pace(choice: ModelChoice) -> None:
    """Raise NotYet if the call would pass the model's rate or concurrency. Workers take turns by the month's lock."""
    same_model = {"team": choice.team_id, "connection_id": choice.connection_id, "model": choice.name}
    [(concurrency, rate)] = _rows(_PACE, choice.connection_id, choice.name) or [(None, None)]
    if concurrency and in_flight().filter(**same_model).count() >= concurrency:
        raise NotYet(0.05)
    if rate and (pace := choice.pace):
        if (early := pace.next_at - time.time()) > 0:
            raise NotYet(min(early, 1))
        pace.next_at = time.time() + 60 / rate
        pace.save(update_fields=["next_at"])


def _add(call: Call, charge: Charge, *, calls: int, spent: float, reserved: float, unpriced_calls: int) -> None:
    """Add to the accounts, oldest first, and then to the month. Every transaction locks them in this order."""
    amounts = (calls, spent + reserved, reserved, int(unpriced_calls))
    for account_id in sorted(filter(None, [charge.account.pk, charge.account.parent_id])):
        if not _rows(_ADD.format("providers_account"), *amounts, account_id):
            call.account_id = None  # deleted while the call was in flight
    if call.month_id:
        _rows(_ADD.format("providers_month"), *amounts, call.month_id)


def _rows(sql: str, *values: Any) -> list[tuple[Any, ...]]:
    """Run plain SQL. Building these queries through the ORM took most of a call's overhead."""
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


def _check(cap: _Cap, call: Call) -> None:
    held = "held back for the final test. Raise the cap to go on, or finish now."
    short = "The final test may take {}, which is more than is left of the cap. Raise it to go on."
    if cap.calls is not None and cap.tally.calls + cap.held_calls > cap.calls:
        if cap.held_calls and cap.tally.calls - 1 + cap.held_calls > cap.calls:
            raise CapReached(short.format(f"{cap.held_calls:,} calls"), cap.kind)
        rest = f", but for {cap.held_calls:,} {held}" if cap.held_calls else ". Raise it to go on."
        raise CapReached(f"{cap.name} of {cap.calls:,} calls is reached{rest}", cap.kind)
    if cap.cost is None:
        return
    if call.cost is None and cap.calls is None:
        raise CapReached(
            f"{cap.name} is in money, but {call.model} has no known price. Give it one, or cap the calls too.", cap.kind
        )
    if call.cost and cap.tally.cost + cap.held_cost > cap.cost:
        if cap.held_cost and cap.tally.cost - call.cost + cap.held_cost > cap.cost:
            raise CapReached(short.format(dollars(cap.held_cost)), cap.kind)
        rest = f", of which {dollars(cap.held_cost)} is {held}" if cap.held_cost else ". Raise it to go on."
        raise CapReached(f"The next call could pass {cap.name.lower()} of {dollars(cap.cost)}{rest}", cap.kind)


def dollars(amount: float) -> str:
    """Show money in cents, or to four places under ten cents. A figure such as a price of 0.125 is not rounded."""
    if amount == 0 or amount >= 0.095:
        places = next((places for places in (2, 3, 4) if abs(round(amount, places) - amount) < 1e-9), 2)
        return f"${amount:,.{places}f}"
    return f"${amount:.4f}" if amount >= 0.0001 else "<$0.0001"
