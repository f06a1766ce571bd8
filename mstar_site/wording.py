"""Figures in words, the same on pages and in commands."""

from benchmarks.data import health
from evolution.control.runs import RunPlan
from evolution.search.estimates import Estimate
from mstar_runtime.text import counted
from providers.billing.ledger import dollars
from providers.models import Account, Tally


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"


def rounded(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e4, "k")):
        if count >= size:
            return f"{count / (1e3 if suffix == 'k' else size):.3g}{suffix}"
    return f"{count:,.0f}"


def spend(account: Tally) -> str:
    if not account.unpriced_calls:
        return dollars(account.spent)
    return f"{dollars(account.spent)} and an unknown amount" if account.spent else "unknown"


def calls_and_cost(account: Account) -> str:
    return f"{counted(account.calls, 'call')} sent, {account.replays:,} replayed. Cost: {spend(account)}."


def estimate_lines(estimate: Estimate) -> list[tuple[str, str]]:
    low, high = estimate.low, estimate.high
    saving = f"{_cost_range(low.saving, high.saving)} by the flex tier, already taken off. Flex can be slower, or full."
    return [
        ("Calls", f"{low.calls:,.0f} to {high.calls:,.0f}"),
        ("Tokens", f"{rounded(low.tokens)} to {rounded(high.tokens)}"),
        ("Cost", _cost_range(low.cost, high.cost)),
        *([("Saving", saving)] if high.saving else []),
        ("Time", f"{duration(low.seconds)} to {duration(high.seconds)}"),
    ]


def _cost_range(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "unknown"
    return f"{dollars(low)} to {dollars(high)}" if high else "free"


def power(plan: RunPlan) -> str:
    """Say what gain the run's final test can be expected to prove."""
    gain, sealed = plan.smallest_gain(), plan.sealed_cases
    helpable = len(health.helpable_scopes(plan.dataset, sealed, lookups=bool(plan.cast.sources)))
    part = f", of which a memory can help with {helpable}" if helpable < sealed else ""
    if gain is None:
        return f"With {counted(sealed, 'unseen case')}{part}, there are too few cases for this run to prove any gain."
    return (
        f"With {counted(sealed, 'unseen case')}{part}, this run can detect a gain of about {gain:.2f} or more "
        "on them, if there is one. It takes a larger gain if the new program also breaks many answers, "
        "or helps only some users."
    )


def estimate_text(estimate: Estimate) -> str:
    return "\n".join(f"{label:<7}{value}" for label, value in estimate_lines(estimate))
