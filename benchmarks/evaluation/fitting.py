"""Fits a ranking's weights, so that a softmax over each read's candidates favours those that show the evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mstar_runtime.contract import Ranking

RIDGE = 10.0  # the pull towards the present weights, which a few cases cannot overcome
SHARPNESS = (1.0, 10.0)  # the present weights may be of any scale, so their scores' spread is fitted, within these


@dataclass(frozen=True)
class Example:
    """One call of `toolkit.rank`, in which some candidate shows evidence."""

    case: int
    weights: str  # the name of the program's dict
    signals: tuple[str, ...]
    table: np.ndarray  # standardised, with a row for each candidate and a column for each signal
    target: np.ndarray  # sums to 1

    @classmethod
    def of(cls, case: int, ranking: Ranking, shares: Sequence[float]) -> "Example | None":
        """Label a call by the share of the evidence that each candidate shows. Return None if it teaches nothing."""
        table = np.frombuffer(ranking.values, np.float32).reshape(len(ranking.signals), len(ranking.texts)).T
        if len(set(shares)) < 2 or not np.isfinite(table).all():
            return None
        return cls(case, ranking.weights, ranking.signals, table, np.array(shares) / sum(shares))


def fit(examples: Sequence[Example], present: Mapping[str, float]) -> dict[str, float]:
    """Return new weights. Their scores spread as widely as before, so the program's thresholds keep their sense."""
    from scipy.optimize import minimize

    signals = sorted({signal for example in examples for signal in example.signals})
    if not signals:
        return dict(present)
    sizes = [len(example.target) for example in examples]
    starts = np.cumsum([0, *sizes[:-1]])
    table = np.zeros((sum(sizes), len(signals)))
    for start, size, example in zip(starts, sizes, examples, strict=True):
        table[start : start + size, [signals.index(signal) for signal in example.signals]] = example.table
    target = np.concatenate([example.target for example in examples])
    old = np.array([present.get(signal, 0.0) for signal in signals], dtype=float)
    spread = float(np.std(table @ old)) or 1.0
    prior = old / spread

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        change = point[1:]
        scores = table @ (point[0] * prior + change)
        scores -= np.repeat(np.maximum.reduceat(scores, starts), sizes)
        odds = np.exp(scores)
        totals = np.add.reduceat(odds, starts)
        slope = (odds / np.repeat(totals, sizes) - target) @ table
        value = np.log(totals).sum() - target @ scores + RIDGE / 2 * change @ change
        return value, np.array([slope @ prior, *(slope + RIDGE * change)])

    bounds = [SHARPNESS, *[(None, None)] * len(signals)]
    first = np.array([SHARPNESS[0], *np.zeros(len(signals))])
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    new = best[0] * prior + best[1:]
    new *= spread / (float(np.std(table @ new)) or 1.0)
    digits = 2 - math.floor(math.log10(np.abs(new).max() or 1.0))
    fitted = {signal: round(float(weight), digits) + 0.0 for signal, weight in zip(signals, new, strict=True)}
    return {**present, **fitted}
