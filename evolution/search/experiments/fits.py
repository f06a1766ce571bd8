"""Fits weights within a run: those of its best seed, and those of a reflector's patch."""

from dataclasses import replace

from benchmarks.evaluation import rehearsals, tuning
from evolution.models import Candidate, Generation, Run
from evolution.search.experiments.open_cases import OpenCases
from programs.weights import weights_of
from providers.billing.ledger import Charge, NotFree
from teams.errors import Refused
from workers.lease import Lease

MOST_CASES = 400
TITLE, WRITER = "Fit the weights to the evidence", "weight fit"
COSTS_CALLS = "A fit would cost calls, since this program needs a model to write or read."


def cases_to_fit(run: Run) -> list[int]:
    """Return open cases that decide nothing. A fit flatters its own, so the static ones are left out."""
    open_cases = OpenCases(run)
    static = set(open_cases.static)
    return [case for case in open_cases.rehearsed if case not in static][:MOST_CASES]


def tuned_in(run: Run, source: str, charge: Charge) -> tuning.Tuned:
    if not rehearsals.is_free(source, run.bench):
        raise Refused(COSTS_CALLS)
    if not (cases := cases_to_fit(run)):
        raise Refused("Every open case of this run is used to compare programs, so none is left to fit on.")
    try:
        return tuning.tune(source, run.bench, cases, replace(charge, free=True))
    except NotFree:  # the source can hide a call
        raise Refused(COSTS_CALLS) from None


def _fits_unasked(run: Run, source: str) -> bool:
    settings = run.settings
    allowed = settings.rehearsals and not settings.paper and settings.freeze in ("", "instructions")
    return allowed and bool(weights_of(source)) and rehearsals.is_free(source, run.bench)


def seed_to_fit(generation: Generation) -> Candidate | None:
    """Return the seed that this generation is to fit, if any. A run's only generation is left to the reflector."""
    run = generation.run
    if generation.number > 1 or generation.passed_over or run.settings.generations < 2:
        return None
    seed = run.baseline if run.settings.free_parents and not generation.parent_chosen else generation.parent
    return None if seed is None or seed.retired else seed


def improved(run: Run, source: str, lease: Lease | None = None) -> tuning.Tuned | None:
    """Return a fit of the source, if the run allows one and it wins."""
    try:
        tuned = tuned_in(run, source, Charge(run.account, lease)) if _fits_unasked(run, source) else None
    except Refused:
        return None
    return tuned if tuned and tuned.won else None
