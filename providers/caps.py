"""Setting a cap."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from providers.models import ModelChoice
from providers.prices import is_priced
from teams.errors import Refused


@dataclass(frozen=True)
class Caps:
    cost: float | None = None  # US dollars
    calls: int | None = None

    def __post_init__(self) -> None:
        if self.cost is not None and not (math.isfinite(self.cost) and self.cost >= 0):
            raise Refused(f"A cap on money must be 0 or more US dollars, not {self.cost}.")
        if self.calls is not None and not 0 <= self.calls < 2**31:
            raise Refused(f"A cap on calls must lie between 0 and 2 billion, not {self.calls}.")


def check_caps(caps: Caps, models: Iterable[ModelChoice]) -> None:
    if caps.cost is not None and caps.calls is None and (unknown := [m for m in models if not is_priced(m)]):
        raise Refused(
            f"{unknown[0]} has no known price, so a cap on money cannot hold it. Give it a price on its connection's "
            "page (or with MSTAR_PRICES), or cap the calls too (--max-calls)."
        )
