"""Finds the failures that were reported in production, and that wait for a person in a linked dataset."""

from dataclasses import dataclass

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from benchmarks.models import Dataset, Drafting
from deployments.models import Deployment
from evolution.library import again
from evolution.models import Run
from formats.records import REPORTED
from teams.models import Team


@dataclass(frozen=True)
class Reported:
    deployment: Deployment
    dataset: Dataset  # the newest version
    drafting: Drafting | None
    questions: int  # that wait for the right answer
    cases: int  # that have it, and came after the last run on the dataset
    offer: again.RunOffer | None


def of(deployment: Deployment) -> Reported | None:
    if not (newest := deployment.dataset and deployment.dataset.versions.last()):
        return None
    drafting = Drafting.objects.filter(dataset__in=newest.versions, model=None).first()
    last_run = Run.objects.filter(bench__dataset__in=newest.versions).order_by("pk").last()
    cases = _failures(newest) - (_failures(last_run.bench.dataset) if last_run else set())
    offer = again.offer(deployment.live, newest) if deployment.live and newest.case_count else None
    return Reported(deployment, newest, drafting, len(drafting.waiting) if drafting else 0, len(cases), offer)


def waiting(team: Team) -> list[Reported]:
    found = map(of, _linked(team).select_related("dataset", "entry", "live__entry").order_by("entry__name"))
    return [each for each in found if each and (each.questions or each.cases)]


def count_asking(team: Team) -> int:
    """Count the linked datasets in which a question waits. Every page shows this, so no draft is loaded."""
    asking = Drafting.objects.filter(team=team, model=None, dataset__name__in=_linked(team).values("dataset__name"))
    return asking.annotate(text=Cast("drafts", TextField())).filter(text__contains='"question"').count()


def _linked(team: Team) -> QuerySet[Deployment]:
    return Deployment.objects.filter(team=team, dataset__version__gt=0)


def _failures(dataset: Dataset) -> set[tuple[str, str]]:
    return set(dataset.cases.filter(extra__has_key=REPORTED).values_list("scope__name", "key"))
