from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router, Status

from benchmarks.data import datasets
from benchmarks.evaluation import evaluations
from benchmarks.models import Evaluation
from evolution.control import comparisons, retrying
from evolution.models import Comparison
from evolution.reporting import reports
from mstar_site.api.access import Id, Json, Models, Text, caller, memory_named, own
from mstar_site.api.paging import Page, Paging

router = Router()


class NewComparison(Models):
    programs: list[Text]
    datasets: list[Text]
    split: Literal["static", "test", "all"] = "static"  # the last two open the sealed cases, and are logged
    cases: Id | None = comparisons.DEFAULT_CASES
    attempts: int = 0
    scorer: Text = ""  # empty is each dataset's own
    name: Text = ""


@router.get("/comparisons")
def list_comparisons(request: HttpRequest, paging: Query[Paging]) -> Page:
    rows = Comparison.objects.filter(team=caller(request).team).order_by("-pk")
    return paging.of(rows, lambda row: {"comparison": row.pk, "name": row.name})


@router.post("/comparisons", response={201: Json})
def start_comparison(request: HttpRequest, given: NewComparison) -> Status[Json]:
    """One program on one dataset is an evaluation."""
    plan = _plan(request, given)
    warnings = plan.warnings()
    report = reports.comparison_report(comparisons.start(plan, caller(request).user))
    return Status(201, report | {"warnings": [*warnings, *report.get("warnings", ())]})


@router.post("/comparison-estimates")
def estimate_comparison(request: HttpRequest, given: NewComparison) -> Json:
    plan = _plan(request, given)
    return {**plan.estimate().to_json(), "warnings": plan.warnings()}


@router.get("/comparisons/{pk}")
def get_comparison(request: HttpRequest, pk: Id) -> Json:
    return reports.comparison_report(own(request, Comparison.objects.all(), pk))


@router.get("/evaluations/{pk}")
def get_evaluation(request: HttpRequest, pk: Id) -> Json:
    evaluation = own(request, Evaluation.objects.all(), pk)
    return reports.evaluation_report(evaluation) | {"retrying": evaluations.retrying(evaluation)}


@router.post("/evaluations/{pk}/retries", response={202: Json})
def retry_evaluation(request: HttpRequest, pk: Id) -> Status[Json]:
    """Tries its lost cases again. `retrying` is true until that is done."""
    retrying.retry_lost(own(request, Evaluation.objects.all(), pk), caller(request).user)
    return Status(202, get_evaluation(request, pk))


@router.get("/evaluations/{pk}/results")
def list_results(request: HttpRequest, pk: Id, paging: Query[Paging]) -> Page:
    results = own(request, Evaluation.objects.all(), pk).visible_results.select_related("case__scope").order_by("case")
    return paging.of(results, reports.result_report)


def _plan(request: HttpRequest, given: NewComparison) -> comparisons.ComparisonPlan:
    team = caller(request).team
    programs = [memory_named(request, name) for name in given.programs]
    chosen = [datasets.find_stored(team, name) for name in given.datasets]
    cast, caps = given.cast(request), given.caps()
    return comparisons.ComparisonPlan(
        programs, chosen, cast, given.split, given.cases, caps, given.attempts, given.name, given.scorer
    )
