"""Failures by theme, on a run's page and on an evaluation's."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_GET

from benchmarks.models import CaseResult, Evaluation
from evolution.models import Run
from evolution.reporting.grid import Grid, Row
from evolution.reporting.themes import Theme, themes_of
from evolution.search.experiments.open_cases import OpenCases
from evolution.views.lineage import Lineage
from teams import access
from teams.audiences import render_for_audience
from teams.pages import number, page_of

PAGE_SIZE = 12


@dataclass(frozen=True)
class Card:
    theme: Theme
    example: CaseResult
    rival: Row | None  # the program that passes most of its cases
    rival_passes: int


@require_GET
def failures(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, Run.objects.select_related("account", "bench__dataset", "bench__agent"), pk=pk)
    candidates = run.candidates.select_related("program", "evaluation").order_by("pk")
    candidate = candidates.filter(pk=number(request.GET.get("program")) or run.leader_id or 0).first()
    candidate = candidate or candidates.first()
    evaluation = candidate.evaluation if candidate else None
    page = page_of(request, open_themes(evaluation, run) if evaluation else [], PAGE_SIZE)
    context = {
        "run": run,
        "candidate": candidate,
        "evaluation": evaluation,
        "programs": Lineage(run).options(candidate.pk if candidate else 0),
        "page": page,
        "cards": cards(list(page), Grid(run)),
    }
    return render_for_audience(request, "evolution/failures.html", context)


def open_themes(evaluation: Evaluation, run: Run | None) -> list[Theme]:
    """Return an evaluation's themes. They lead to guidance, so they hold only what a reflector may see."""
    results = evaluation.visible_results.filter(case__sealed=False)
    return themes_of(results.filter(case__in=OpenCases(run).cases) if run else results)


def cards(themes: list[Theme], grid: Grid | None = None) -> list[Card]:
    examples = CaseResult.objects.select_related("case").defer("trace").in_bulk([t.example.result for t in themes])
    made = []
    for theme in themes:
        cases = frozenset(each.case for each in theme.failures)
        rival = grid.best_at(cases) if grid else None
        made.append(Card(theme, examples[theme.example.result], rival, len(rival.passed & cases) if rival else 0))
    return made


urlpatterns = [path("runs/<int:pk>/failures/", failures, name="failures")]
