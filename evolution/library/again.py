"""Pairs published programs with the datasets that they were scored on, to evolve them again there."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from benchmarks.models import Dataset, Evaluation
from programs.models import Entry, Program, Version


@dataclass(frozen=True)
class RunOffer:
    version: Version
    dataset: Dataset
    scored: Evaluation | None  # for the same outside sources

    @property
    def url(self) -> str:
        """Return the address of the form for a new run, with the published program as its seed and its baseline."""
        query: dict[str, Any] = {"seed": self.version.program_id, "baseline": str(self.version)}
        query |= {"dataset": f"{self.dataset.name}@{self.dataset.version}", "team": self.dataset.team_id}
        if self.scored:
            query["source"] = self.scored.bench.source_ids
        return reverse("new-run", query=query)


def offer(version: Version, dataset: Dataset) -> RunOffer:
    """Offer a version on the newest of a dataset's versions."""
    last = _as_published(version, _scores(version.program).filter(bench__dataset__name=dataset.name))
    return RunOffer(version, dataset.versions.latest("version"), last)


def for_dataset(dataset: Dataset) -> list[RunOffer]:
    """Offer the published programs that were scored on the dataset, or else those in production."""
    entries = Entry.objects.filter(team=dataset.team_id).prefetch_related("versions").order_by("name")
    offers = [offer(entry.current, dataset) for entry in entries]
    return [each for each in offers if each.scored] or [each for each in offers if each.version.entry.production_id]


def for_program(program: Program) -> RunOffer | None:
    """Offer what is in production under a program's name, on the dataset of its last score or else the newest."""
    if not (own := program.versions.order_by("pk").last()):
        return None
    version = own.entry.current
    last = _as_published(version, _scores(version.program))
    dataset = last.bench.dataset if last else Dataset.objects.filter(team=program.team_id).order_by("pk").last()
    return RunOffer(version, dataset.versions.latest("version"), last) if dataset else None


def _as_published(version: Version, scores: QuerySet[Evaluation]) -> Evaluation | None:
    """Return the last score before publishing, sealed ones first as for a package, or else the latest."""
    return scores.filter(finished_at__lte=version.created_at).order_by("-sealed", "-pk").first() or scores.first()


def _scores(program: Program) -> QuerySet[Evaluation]:
    scored = program.evaluations.filter(status=Evaluation.Status.SCORED, bench__dataset__version__gt=0)
    return scored.select_related("bench__dataset").defer("values").order_by("-pk")
