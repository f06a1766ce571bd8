"""The charts of a deployment's traffic, with a line for each version."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from deployments.traffic import Counts, Span
from evolution.views.charts import Chart, Point, Series, plot, ticks
from mstar_runtime.text import counted
from programs.models import Version
from providers.billing.ledger import dollars

MOST_LINES = 4


@dataclass(frozen=True)
class Measure:
    title: str
    value: Callable[[Counts], float | None]
    words: Callable[[Counts], str]  # name a mark
    tick: Callable[[float], str]
    least: float  # between two ticks


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1_000 else f"{milliseconds / 1_000:.3g} s"


def speed(counts: Counts) -> str:
    if (most := counts.nearly_all_within) is None:
        return ""
    return "more than 5% took over 10 s" if math.isinf(most) else f"95% within {duration(most)}"


def cost(counts: Counts) -> str:
    if not counts.unpriced_calls:
        return dollars(counts.cost)
    return f"over {dollars(counts.cost)}" if counts.cost else "price unknown"


def _short(count: float) -> str:
    return f"{count:,.0f}" if count < 10_000 else f"{count / 1_000:g}k"


MEASURES = (
    Measure("Requests", lambda each: each.requests, lambda each: counted(each.requests, "request"), _short, 1),
    Measure(
        "Mean time of a recall",
        lambda each: each.mean_milliseconds,
        lambda each: f"{duration(each.mean_milliseconds or 0)}, and {speed(each)}",
        duration,
        1,
    ),
    Measure(
        "Degraded recalls",
        lambda each: each.degraded_share,
        lambda each: f"{each.degraded:,} of {counted(each.recalls, 'recall')} degraded",
        "{:.0%}".format,
        0.01,
    ),
    Measure(
        "Rated as helpful",
        lambda each: each.helpful_share,
        lambda each: f"{each.helpful:,} of {counted(each.ratings, 'rated recall')} helpful",
        "{:.0%}".format,
        0.2,
    ),
    Measure(
        "Failed requests",
        lambda each: each.errors if each.requests else None,
        lambda each: f"{each.errors:,} of {counted(each.requests, 'request')} failed",
        _short,
        1,
    ),
    Measure(
        "Cost of model calls",
        lambda each: each.cost if each.calls > each.unpriced_calls else None,
        lambda each: f"{cost(each)} for {counted(each.calls, 'call')}",
        lambda value: f"${value:g}",
        0.001,
    ),
)


def charts(lines: dict[Version, dict[int, Counts]], span: Span, starts: list[datetime]) -> list[Chart]:
    """Draw each measure that has a value to show."""
    times = [start.strftime(span.clock) for start in starts]
    xs: dict[float, str] = {index: times[index] for index in range(0, len(times), span.tick_every)}
    drawn = []
    for measure in MEASURES:
        series = [Series(_points(measure, version, steps, times), joined=True) for version, steps in lines.items()]
        if values := [point.y or 0 for each in series for point in each.points]:
            ys = {y: measure.tick(y) for y in ticks(0, max(*values, measure.least), measure.least)}
            drawn.append(plot(series, measure.title, f"by {span.unit}, in UTC", xs, ys))
    return drawn


def _points(measure: Measure, version: Version, steps: dict[int, Counts], times: list[str]) -> list[Point]:
    return [
        Point(index, value, "scored", f"{version}, {times[index]}: {measure.words(counts)}")
        for index, counts in steps.items()
        if (value := measure.value(counts)) is not None
    ]
