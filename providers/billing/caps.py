"""Validates the caps that a person gives, and sets a team's monthly ones. `ledger.py` holds each call to them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.db import transaction

from providers.billing.ledger import dollars, this_month
from providers.billing.prices import is_priced
from providers.connections import offered
from providers.models import ModelChoice
from teams import audit
from teams.errors import Refused
from teams.models import Team, User
from workers import jobs
from workers.models import Lane


@dataclass(frozen=True)
class Caps:
    cost: float | None = None  # US dollars
    calls: int | None = None

    def __str__(self) -> str:
        limits = [] if self.cost is None else [dollars(self.cost)]
        if self.calls is not None:
            limits.append(f"{self.calls:,} calls")
        return " and ".join(limits) or "nothing"

    def __post_init__(self) -> None:
        if self.cost is not None and not (math.isfinite(self.cost) and self.cost >= 0):
            raise Refused(f"A cap on money must be 0 or more US dollars, not {self.cost}.")
        if self.calls is not None and not 0 <= self.calls < 2**31:
            raise Refused(f"A cap on calls must lie between 0 and 2 billion, not {self.calls}.")


def check_caps(caps: Caps, models: Iterable[ModelChoice]) -> None:
    """Refuse a cap on money alone if one of the models has no known price."""
    if caps.cost is not None and caps.calls is None and (unknown := [m for m in models if not is_priced(m)]):
        raise Refused(
            f"{unknown[0]} has no known price, so a cap on money cannot hold it. Give it a price on its connection's "
            "page (or with MSTAR_PRICES), or cap the calls too."
        )


def monthly_warnings(team_id: int, models: Iterable[ModelChoice], least: Callable[[], Caps]) -> list[str]:
    """Warn if the team's monthly cap leaves less than the `least` that some work takes."""
    cap = Caps(*Team.objects.values_list("monthly_cost", "monthly_calls").get(pk=team_id))
    if cap == Caps() or all(model.builtin for model in models):
        return []
    month, need = this_month(team_id), least()
    left = Caps(
        None if cap.cost is None else max(cap.cost - month.cost, 0),
        None if cap.calls is None else max(cap.calls - month.calls, 0),
    )
    pairs = (left.cost, need.cost), (left.calls, need.calls)
    if not any(room is not None and wanted and room < wanted for room, wanted in pairs):
        return []
    state = "is spent" if 0 in (left.cost, left.calls) else f"has only {left} left"
    return [
        f"The team's monthly cap of {cap} {state}, so this work will pause. An admin can raise it on the Spend page."
    ]


@transaction.atomic
def set_monthly_caps(team: Team, caps: Caps, by: User) -> None:
    """Set the team's monthly caps, and resume the work that the old ones paused."""
    check_caps(caps, offered(team))
    Team.objects.filter(pk=team.pk).update(monthly_cost=caps.cost, monthly_calls=caps.calls)
    audit.record(team, by, f"set the monthly cap to {caps}")
    for lane in Lane.objects.filter(team=team, pause_kind=Lane.Pause.MONTHLY_CAP).order_by("pk"):
        jobs.resume(lane)
