"""Scores a read's candidates by a weighted sum of their signals. It is plain Python, as an export may lack numpy."""

import math
from collections.abc import Iterable, Mapping, Sequence

Candidates = Sequence[tuple[str, Mapping[str, float]]]
USAGE = "rank takes a list of (text, {signal: finite number}), and a dict of {signal: finite number} as the weights"


def scores(candidates: Candidates, weights: Mapping[str, float]) -> list[float]:
    totals = [0.0] * len(candidates)
    try:
        for name, column in standardised(candidates, weights).items():
            weight = weights[name]
            totals = [total + weight * value for total, value in zip(totals, column, strict=True)]
        sound = all(map(math.isfinite, weights.values())) and all(isinstance(text, str) for text, _ in candidates)
    except (AttributeError, TypeError, ValueError):
        sound = False
    if not sound:
        raise TypeError(USAGE)
    return totals


def standardised(candidates: Candidates, names: Iterable[str]) -> dict[str, list[float]]:
    """Return each signal's values in standard deviations from their mean. One that does not vary is left out."""
    rows, columns = [signals for _, signals in candidates], {}
    for name in names if rows else ():
        values = [row.get(name, 0.0) for row in rows]
        mean = math.fsum(values) / len(values)
        if not math.isfinite(mean):
            raise ValueError(USAGE)
        if min(values) < max(values):
            spread = math.dist(values, [mean] * len(values)) / math.sqrt(len(values))
            columns[name] = [(value - mean) / spread for value in values]
    return columns
