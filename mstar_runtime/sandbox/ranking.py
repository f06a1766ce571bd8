"""Scores a read's candidates by a weighted sum of their signals. It is plain Python, as an export may lack numpy."""

import base64
import math
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Candidates = Sequence[tuple[str, Mapping[str, float]]]
MOST_CALLS, MOST_CANDIDATES = 8, 1_000  # that are recorded of one read, and of one call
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


class Recorder:
    """Keeps one read's calls of `toolkit.rank` whose weights are a module-level dict of the program."""

    def __init__(self, source: str, module: Mapping[str, object]) -> None:
        self._source, self._module = source, module
        self.calls: list[dict[str, Any]] = []

    def __call__(self, candidates: Candidates, weights: Mapping[str, float]) -> None:
        name = next((name for name, value in self._module.items() if value is weights), None)
        if name is None or len(self.calls) >= MOST_CALLS:
            return
        # A name that the source does not hold may come from the data, and a fit would write it into the source.
        given = set().union(*(signals for _, signals in candidates))
        spelled = sorted(signal for signal in given if isinstance(signal, str) and signal in self._source)
        columns, totals = standardised(candidates, spelled), scores(candidates, weights)
        best = sorted(range(len(totals)), key=lambda row: -totals[row])[:MOST_CANDIDATES]
        values = array("f", [column[row] for column in columns.values() for row in best])
        texts, packed = [candidates[row][0] for row in best], base64.b64encode(values).decode()
        self.calls.append({"weights": name, "texts": texts, "signals": list(columns), "values": packed})
