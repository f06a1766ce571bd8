"""Searches a program's constants by rehearsal, at a bounded size of context."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.evaluation.rehearsals import Rehearsed
from mstar_runtime.sandbox.trust import variant_of
from programs.constants import Range, tunable, with_values
from teams.errors import Refused

TRIALS = 20
SLACK = 1.05  # more context always shows more evidence, and hurts a small reader, so it may hardly grow


@dataclass(frozen=True)
class Tuned:
    source: str
    values: dict[str, float]
    before: Rehearsed
    after: Rehearsed


def tune(
    source: str, rehearse: Callable[[str], Rehearsed], trials: int = TRIALS, most_chars: float | None = None
) -> Tuned:
    """Return the values of the program's constants that show the most evidence. The present ones win a tie."""
    import optuna

    if not (ranges := tunable(source)):
        raise Refused('The program names no constant to tune. Add a line such as TUNE = {"TOP_K": [3, 10]}.')
    if (before := rehearse(source)).shown is None:
        raise Refused(f"The program cannot be tuned. {before.error}")
    best = Tuned(source, {name: each.value for name, each in ranges.items()}, before, before)
    bound = most_chars or SLACK * before.chars
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=max(2, trials // 3))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({name: min(max(each.value, each.low), each.high) for name, each in ranges.items()})
    for _ in range(trials + 1):
        trial = study.ask()
        values = {name: _suggest(trial, name, each) for name, each in ranges.items()}
        with variant_of(source, tried := with_values(source, values)):
            found = rehearse(tried)
        merit = _merit(found, before, bound)
        study.tell(trial, merit)
        if merit > _merit(best.after, before, bound):
            best = Tuned(tried, values, before, found)
    if best.after.chars > bound:
        raise Refused(f"No trial kept to {bound:,.0f} characters. The shortest context had {best.after.chars:,.0f}.")
    return best


def _suggest(trial: Any, name: str, each: Range) -> float:
    if each.whole:
        return int(trial.suggest_int(name, int(each.low), int(each.high)))
    rounded = float(f"{trial.suggest_float(name, each.low, each.high):.3g}")
    return min(max(rounded, each.low), each.high)


def _merit(found: Rehearsed, before: Rehearsed, bound: float) -> float:
    """Rate a trial. A context past the bound is worse than any within it, and a lost case counts as zero."""
    if found.error or found.chars > bound:
        return -(found.chars or 10 * bound) / max(bound, 1)
    return sum(found.shares.get(case, 0.0) for case in before.shares) / len(before.shares)
