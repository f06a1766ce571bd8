"""Rehearses the shipped species on a run's data, and puts those that suit it in the place of the paper's seeds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

from benchmarks.evaluation import rehearsals
from benchmarks.evaluation.rehearsals import Rehearsed
from evolution.models import Candidate, Run
from evolution.search import timeline
from evolution.search.experiments.open_cases import OpenCases, Size
from evolution.settings import SEEDS, STRONG_SEED
from programs import catalogue, species
from programs.needs import unmet_need
from providers.billing.ledger import Charge, NotFree
from workers.lease import Lease

MOST_SPECIES = 2
TRIAL = Size(cases=100, scopes=12, episodes=2_000, chars=500_000)  # small, since each species writes it all


def replaceable(run: Run, seeds: Sequence[Candidate]) -> list[Candidate]:
    """Return the seeds that may yet give way to a species, the dearest first. A swap never adds a call."""
    papers = [seed for seed in reversed(seeds) if seed.program.name in SEEDS]
    return papers[:MOST_SPECIES] if run.settings.species_due else []


def choose_species(run_id: int, lease: Lease) -> None:
    run = Run.objects.filter(pk=run_id).first()
    if run is None or run.ended or not run.settings.species_due:
        return
    found = _rehearse_all(run, Charge(run.account, lease, free=True))
    usual = found.pop(STRONG_SEED, Rehearsed())
    gains = {name: fmean(gaps.values()) for name, each in found.items() if (gaps := each.gaps(usual))}
    ranked = sorted(gains, key=lambda name: -gains[name])
    with lease.saving():
        run.refresh_from_db()
        places = replaceable(run, list(run.candidates.filter(number=0).order_by("pk")))
        lines = [_comparison(usual, {name: found[name] for name in ranked})]
        for seed, name in zip(places, (name for name in ranked if gains[name] > 0), strict=False):
            lines.append(f"{name} shows more than {STRONG_SEED}, so it is a seed in place of {seed}.")
            seed.program = catalogue.builtin(run.team, name)
            seed.save()
        timeline.note(run, " ".join(lines if len(lines) > 1 else [*lines, "The usual seeds stay."]))
        run.stored_settings = replace(run.settings, species_due=False).to_json()
        run.save(update_fields=["stored_settings"])


def _rehearse_all(run: Run, charge: Charge) -> dict[str, Rehearsed]:
    """Rehearse the strong seed, and each species if the seed misses any evidence. Skip what would cost a call."""
    found, cases = {}, OpenCases(run).within(TRIAL)
    for name in (STRONG_SEED, *species.shipped()):
        source = catalogue.builtin_sources()[name]
        if rehearsals.is_free(source, run.bench) and not unmet_need(source, builtin_reader=run.bench.agent.builtin):
            with suppress(NotFree):  # its source hid a call
                found[name] = rehearsals.rehearse(source, run.bench, cases, charge)
        if found.get(STRONG_SEED, Rehearsed()).shown in (None, 1):
            break
    return found


def _comparison(usual: Rehearsed, found: Mapping[str, Rehearsed]) -> str:
    if usual.shown == 1:
        return f"In a free rehearsal on {len(usual.shares):,} open cases, {STRONG_SEED} shows all of the evidence."
    if not found:
        return f"The evolved programs of the library were not rehearsed. {usual.error or 'That would cost calls.'}"
    shares = ", ".join(f"{name} {each.shown:.1%}" for name, each in found.items())
    return (
        f"In a free rehearsal on {len(usual.shares):,} open cases, {STRONG_SEED} shows {usual.shown:.1%} of the "
        f"evidence. The evolved programs of the library show: {shares}."
    )
