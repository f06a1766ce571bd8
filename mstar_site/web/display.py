"""Template filters. One unit and one precision for each kind of figure, and never "None"."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from benchmarks.evaluation import losses
from benchmarks.models import Drafting, Evaluation
from benchmarks.scorers import scorer_label
from benchmarks.statistics import Interval
from evolution.models import Comparison, FinalTest, Run
from mstar_site import wording
from mstar_site.web import highlighting
from programs.facts import facts_of, species_of
from providers.billing import ledger
from teams.models import Team
from workers.models import Lane

register = template.Library()
DASH = "\N{EN DASH}"

register.filter(scorer_label)
register.filter("facts", facts_of)
register.filter("species", species_of)
register.filter(highlighting.code)
register.filter(highlighting.diff)
register.filter(wording.spend)
register.filter(wording.estimate_lines)
register.filter(wording.power)
register.filter(wording.rounded)


@register.filter
def score(value: float | str | None) -> str:
    return f"{value:.3f}" if isinstance(value, int | float) else DASH


@register.filter
def signed(value: float | str | None) -> str:
    return f"{round(value, 3) + 0:+.3f}".replace("-", "\N{MINUS SIGN}") if isinstance(value, int | float) else DASH


@register.filter
def span(interval: Interval | None) -> str:
    return f"{score(interval.low)} to {score(interval.high)}" if interval else ""


@register.filter
def gain_span(interval: Interval | None) -> str:
    return f"{signed(interval.low)} to {signed(interval.high)}" if interval else ""


@register.filter
def gain(interval: Interval | None, tone: str = "") -> str:
    """Show a difference in its colour, which is grey within noise."""
    if not interval:
        return DASH
    tone = tone or ("quiet", "good", "bad")[interval.sign]
    return format_html(
        '<span class="{}" title="95% interval {}">{}</span>', tone, gain_span(interval), signed(interval.mean)
    )


@register.filter
def sealed_gain(test: FinalTest | None) -> str:
    """Show a final test's gain, in green only if it is proven."""
    found = test.gain if test else None
    return gain(found, "quiet" if test and test.seen else "")


@register.filter("losses")
def lost(evaluation: Evaluation | None) -> str:
    return losses.describe(evaluation) if evaluation else ""


@register.filter
def paused_by_outage(team: Team) -> list[tuple[str, str, Run | None]]:
    """List the work that waits for a key or an endpoint to be mended: its name, its address, and its run if any."""
    lanes = Lane.objects.filter(team=team, paused=True, pause_kind=Lane.Pause.OUTAGE)
    runs = Run.objects.filter(account__lane__in=lanes, status=Run.Status.PAUSED)
    stalled = Evaluation.objects.filter(account__lane__in=lanes, finished_at=None)
    comparisons = Comparison.objects.filter(evaluations__in=stalled).distinct()
    draftings = [each for each in Drafting.objects.filter(account__lane__in=lanes) if not each.finished]
    return [
        *((f"{run} ({run.name})", run.get_absolute_url(), run) for run in runs.order_by("pk")),
        *((f"The comparison {each}", each.get_absolute_url(), None) for each in comparisons.order_by("pk")),
        *((f"The drafting for {each.dataset.name}", reverse("drafting", args=[each.pk]), None) for each in draftings),
    ]


@register.filter
def percent(value: float | str | None) -> str:
    return f"{value:.0%}" if isinstance(value, int | float) else DASH


@register.filter
def dollars(value: float | str | None) -> str:
    return ledger.dollars(value) if isinstance(value, int | float) else "unknown"


@register.filter
def unit_cost(cost: Mapping[str, float | None] | None) -> str:
    if not cost:
        return DASH
    if cost["calls"] is None:
        return "cost unknown"
    machine = f"{cost['machine_seconds']:,.2f} s of machine time" if "machine_seconds" in cost else ""
    if not cost["calls"]:
        return machine or "no call"
    price = "free" if cost["cost"] == 0 else "price unknown"
    if cost["cost"]:
        price = dollars(cost["cost"])
    noun = "call" if cost["calls"] == 1 else "calls"
    calls = f"{cost['calls']:.3g} {noun}, {cost['tokens']:,.0f} tokens, {price}"
    return ", ".join(filter(None, [machine, calls]))


@register.filter
def when(moment: datetime | None) -> SafeString | str:
    if not moment:
        return ""
    seconds = (timezone.now() - moment).total_seconds()
    words = "just now" if abs(seconds) < 60 else f"{wording.duration(max(seconds, 90))} ago"
    if seconds <= -60 or seconds > 86_400:
        words = f"in {wording.duration(-seconds)}" if -86_400 < seconds < 0 else f"{moment.day} {moment:%b %Y}"
    return format_html(
        '<time datetime="{}" title="{} UTC">{}</time>', moment.isoformat(), f"{moment:%Y-%m-%d %H:%M:%S}", words
    )


@register.filter
def day(moment: datetime | str | None) -> str:
    """Show a time on the data's own clock."""
    return str(moment or "").replace("T", " ")[:16].removesuffix(" 00:00")


@register.filter
def badge(state: str, label: str = "") -> SafeString:
    words = dict(Evaluation.Status.choices).get(state, state.replace("_", " "))
    return format_html('<span class="badge {}">{}</span>', state, label or words)


@register.filter
def record(value: Any) -> SafeString | str:
    """Show a model's JSON as a person would read it."""
    if isinstance(value, Mapping) and value:
        pairs = ((name, record(each)) for name, each in value.items())
        return format_html("<dl>{}</dl>", format_html_join("", "<dt>{}</dt><dd>{}</dd>", pairs))
    if isinstance(value, list | tuple) and value:
        return format_html_join(" · ", "{}", ((record(each),) for each in value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, "", [], {}):
        return format_html('<span class="quiet">{}</span>', "empty")
    return format_html("{}", value)
