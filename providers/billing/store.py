"""Keeps a door's replies and its lines of the ledger in the database."""

import threading
from dataclasses import replace

from django.db import transaction

from mstar_runtime.chat import FLEX, Reply, Request, Usage
from providers.billing import ledger, replies
from providers.billing.db_thread import on_db_thread
from providers.billing.ledger import Charge
from providers.billing.prices import possible_tiers, price_of
from providers.models import Call, ModelChoice

_in_flight: dict[int, Call] = {}  # this process's open reservations, by ticket
_settled = threading.Condition()
_settlements = 0
# By connection, model and price: the most that was billed, over our price at the dearest tier that we foresaw.
_markups: dict[tuple[object, ...], float] = {}


class DatabaseStore:
    def __init__(self, choice: ModelChoice, role: str, charge: Charge) -> None:
        self.namespace = f"team {choice.team_id}"
        self._choice, self._role, self._charge = choice, role, charge
        self.seen: dict[str, Reply] = {}
        self._price = price_of(choice)
        self._tiers = possible_tiers(choice)
        self._model = (choice.connection_id, choice.name, self._price(Usage(1_000, 1_000)))
        self._replays: list[tuple[str, Usage]] = []

    def find(self, key: str, request: Request) -> Reply | None:
        reply = on_db_thread(replies.find, key)
        if reply:
            self._replays.append((request.stage, self._with_discount(reply.usage)))
            self.seen[key] = reply
        return reply

    def reserve(self, key: str, request: Request, worst: Usage) -> int:
        if self._charge.free:
            raise ledger.NotFree(f"It needs a call to {self._choice} ({request.stage}), and no reply is stored for it.")
        call = self._line(request.stage, replace(worst, cost=self._highest_cost(worst)), key=key)
        while True:
            settled = _settlements
            try:
                ticket = on_db_thread(ledger.reserve, call, self._charge, self._choice)
            except ledger.NotYet as wait:
                with _settled:
                    _settled.wait_for(lambda settled=settled: _settlements != settled, wait.seconds)  # type: ignore[misc]
            else:
                _in_flight[ticket] = call
                return ticket

    def settle(
        self, ticket: int, key: str, request: Request, reply: Reply | None, *, keep: bool, maybe_billed: bool = False
    ) -> Reply | None:
        global _settlements
        try:
            if reply is None:
                status = Call.Status.LOST if maybe_billed else Call.Status.FAILED
                on_db_thread(ledger.settle, _in_flight[ticket], self._charge, status)
                return None
            priced = replace(reply, usage=replace(reply.usage, cost=self._billed(reply.usage)))
            self.seen[key] = on_db_thread(self.record, _in_flight[ticket], request, priced, keep)
            return self.seen[key]
        finally:
            with _settled:
                del _in_flight[ticket]
                _settlements += 1
                _settled.notify_all()

    def close(self) -> None:
        """Enter the replays in the ledger, one line for each stage."""
        lines = []
        for stage in sorted({stage for stage, _ in self._replays}):
            used = [usage for other, usage in self._replays if other == stage]
            saved = Usage(
                input_tokens=sum(usage.input_tokens for usage in used),
                output_tokens=sum(usage.output_tokens for usage in used),
                seconds=sum(usage.seconds for usage in used),
                cost=None if any(usage.cost is None for usage in used) else sum(usage.cost or 0 for usage in used),
            )
            lines.append(self._line(stage, saved, status=Call.Status.REPLAYED, count=len(used)))
        if lines:
            on_db_thread(ledger.record_replays, self._charge.account, lines)

    def _highest_cost(self, worst: Usage) -> float | None:
        """Return the most that a call can cost. Some lists price a write to the cache below plain input."""
        plain, written = self._at_dearest_tier(replace(worst, cache_write_tokens=0)), self._at_dearest_tier(worst)
        return None if plain is None else max(plain, written or 0) * _markups.get(self._model, 1)

    def _at_dearest_tier(self, usage: Usage) -> float | None:
        prices = (self._price(replace(usage, tier=tier)) for tier in self._tiers)
        return max((price for price in prices if price is not None), default=None)

    def _billed(self, usage: Usage) -> float | None:
        """Return the cost that the endpoint reports, or ours if it reports 0, as gateways do with no known price."""
        ours = self._price(usage)
        billed = usage.cost if usage.cost or ours is None else ours
        if billed and (usage.cost or usage.tier not in {FLEX, *self._tiers}):
            foreseen = self._at_dearest_tier(usage) or billed
            _markups[self._model] = max(_markups.get(self._model, 1), billed / foreseen)
        return billed

    def _discount(self, usage: Usage) -> float:
        """Return the share of the standard price that the call was billed, if the flex tier answered it."""
        if usage.tier != FLEX:
            return 1
        flex, standard = self._price(usage), self._price(replace(usage, tier=""))
        return flex / standard if flex and standard else 1

    def _with_discount(self, usage: Usage) -> Usage:
        return replace(usage, cost=usage.cost and usage.cost * self._discount(usage))

    @transaction.atomic
    def record(self, call: Call, request: Request, reply: Reply, keep: bool) -> Reply:
        """Enter what was billed. The reply keeps the cost without flex, since it tells what serving will cost."""
        usage = reply.usage
        ledger.settle(call, self._charge, Call.Status.ANSWERED, usage)
        reply = replace(reply, usage=replace(usage, cost=usage.cost and usage.cost / self._discount(usage)))
        if not keep or call.account_id is None:
            return reply
        replies.store([replies.row_for(call.key, call.model, request, reply, self._charge.account)])
        return replies.find(call.key) or reply

    def _line(self, stage: str, usage: Usage, **fields: object) -> Call:
        return Call(
            team_id=self._choice.team_id,
            account_id=self._charge.account.pk,
            program_id=self._charge.program_id,
            worker_id=self._charge.lease.worker_id if self._charge.lease else None,
            connection_id=self._choice.connection_id,
            role=self._role,
            stage=stage,
            model=self._choice.name,
            effort=self._choice.options.get("reasoning_effort") or "",
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            seconds=usage.seconds,
            cost=usage.cost,
            **fields,
        )
