"""Fits weights within a run: those of its best seed, and those of a reflector's patch."""

from dataclasses import replace

from benchmarks.evaluation import rehearsals, tuning
from evolution.models import Candidate, Run
from evolution.search.experiments.open_cases import OpenCases
from programs.weights import weights_of
from providers.billing.ledger import Charge, NotFree
from teams.errors import Refused

FEWEST_CASES, MOST_CASES = 40, 400
TITLE, WRITER = "Fit the weights to the evidence", "weight fit"
COSTS_CALLS = "A fit would cost calls, since this program needs a model to write or read."


def cases_to_fit(run: Run) -> list[int]:
    """Choose the cases. A fit flatters its own, so the static ones are used only where too few others exist."""
    open_cases = OpenCases(run)
    static = set(open_cases.static)
    others = [case for case in open_cases.rehearsed if case not in static]
    return (others if len(others) >= FEWEST_CASES else open_cases.rehearsed)[:MOST_CASES]


def tuned_in(run: Run, source: str, charge: Charge) -> tuning.Tuned:
    if not rehearsals.is_free(source, run.bench):
        raise Refused(COSTS_CALLS)
    try:
        return tuning.tune(source, run.bench, cases_to_fit(run), replace(charge, free=True))
    except NotFree:  # the source can hide a call
        raise Refused(COSTS_CALLS) from None


def fits_unasked(run: Run, source: str) -> bool:
    settings = run.settings
    allowed = settings.rehearsals and not settings.paper and settings.freeze in ("", "instructions")
    return allowed and bool(weights_of(source)) and rehearsals.is_free(source, run.bench)


def seed_to_fit(run: Run, number: int) -> Candidate | None:
    """Return the best seed, if this generation is to fit it. A run's only generation is left to the reflector."""
    seed = run.baseline
    due = number == 1 and run.settings.generations > 1
    return seed if due and seed and not seed.retired and fits_unasked(run, seed.program.source) else None


def improved(run: Run, source: str) -> tuning.Tuned | None:
    """Return a fit of the source, if the run allows one and it wins."""
    try:
        tuned = tuned_in(run, source, Charge(run.account)) if fits_unasked(run, source) else None
    except Refused:
        return None
    return tuned if tuned and tuned.won else None
