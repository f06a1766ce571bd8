"""Where the marks of a chart go. A template draws them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from django.utils.html import escape
from django.utils.safestring import mark_safe

WIDTH, HEIGHT = 640, 250
LEFT, RIGHT, TOP, BOTTOM = 56, 18, 14, 50


@dataclass(frozen=True)
class Point:
    x: float
    y: float | None  # None has no score, and is drawn on the axis
    kind: str
    label: str
    link: str = ""
    low: float | None = None
    high: float | None = None
    tag: str = ""  # written beside it


@dataclass(frozen=True)
class Series:
    points: Sequence[Point]
    best: Sequence[tuple[float, float]] = ()  # the leader, as steps
    label: str = ""
    joined: bool = False  # a line joins the points that are one step apart


@dataclass
class Chart:
    title: str
    x_label: str
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    series: list[dict[str, object]] = field(default_factory=list)
    box = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": WIDTH - RIGHT, "floor": HEIGHT - BOTTOM}


def chart(series: Sequence[Series], x_label: str, x_top: float = 0) -> Chart:
    points = [point for each in series for point in each.points]
    values = [value for point in points for value in (point.y, point.low, point.high) if value is not None]
    values = values or [0.0, 1.0]
    xs = {x: f"{x:,.0f}" for x in ticks(0, max(x_top, 1, *(point.x for point in points)), least=1)}
    ys = {y: f"{y:.2f}" for y in ticks(max(0, min(values) - 0.02), min(1, max(values) + 0.02), least=0.01)}
    return plot(series, f"Score by {x_label}", x_label, xs, ys)


def plot(series: Sequence[Series], title: str, x_label: str, xs: dict[float, str], ys: dict[float, str]) -> Chart:
    """Place the series on axes that span these labelled ticks. The horizontal one starts at 0."""
    right, low, high = max(xs), min(ys), max(ys)

    def across(value: float) -> float:
        return round(LEFT + 10 + value / right * (WIDTH - LEFT - RIGHT - 10), 1)

    def down(value: float | None) -> float:
        share = 0 if value is None else (value - low) / (high - low)
        return round(HEIGHT - BOTTOM - share * (HEIGHT - TOP - BOTTOM), 1)

    drawn = Chart(title, x_label, [(across(x), xs[x]) for x in xs], [(down(y), ys[y]) for y in ys])
    for each in series:
        steps = [
            f"H{across(x)}V{down(y)}" if index else f"M{across(x)} {down(y)}" for index, (x, y) in enumerate(each.best)
        ]
        if each.joined:
            pairs = [(a, b) for a, b in pairwise(each.points) if b.x - a.x == 1]
            steps += [f"M{across(a.x)} {down(a.y)}L{across(b.x)} {down(b.y)}" for a, b in pairs]
        marks = [
            replace(p, x=across(p.x), y=down(p.y), low=None if p.low is None else down(p.low), high=down(p.high))
            for p in each.points
        ]
        drawn.series.append({"path": "".join(steps), "marks": mark_safe("".join(map(_mark, marks)))})
    return drawn


def _mark(point: Point) -> str:
    x, y, title = point.x, point.y, f"<title>{escape(point.label)}</title>"
    if point.kind == "failed":
        shape = f'<text class="failed" x="{x}" y="{y}" dy="4" text-anchor="middle">✕{title}</text>'
    else:
        shape = f'<circle class="{point.kind}" cx="{x}" cy="{y}" r="4">{title}</circle>'
    if point.low is not None:
        shape = f'<path class="range" d="M{x} {point.low}V{point.high}"/>{shape}'
    if point.tag:
        side = 'dx="6"' if x < WIDTH * 0.7 else 'dx="-6" text-anchor="end"'
        shape += f'<text x="{x}" y="{y}" {side} dy="-5">{escape(point.tag)}</text>'
    return f'<a href="{escape(point.link)}" tabindex="-1">{shape}</a>' if point.link else shape


def ticks(low: float, high: float, least: float) -> list[float]:
    rough = max((high - low) / 5, least)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough - 1e-12)
    return [index * step for index in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
