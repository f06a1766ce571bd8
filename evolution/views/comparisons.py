from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_http_methods

from benchmarks.evaluation import losses
from benchmarks.models import Dataset, Evaluation
from evolution.control import comparisons
from evolution.models import Comparison, Run
from evolution.views.forms import ComparisonForm, team_and_programs
from programs.models import Program
from providers.models import Account
from providers.views.forms import ChangeCapsForm
from teams import access
from teams.errors import Refused
from teams.pages import csv_download, page_of, refusals_on
from workers import jobs

Board = list[comparisons.Place]
CSV_COLUMNS: dict[str, Callable[[Evaluation], object]] = {
    "dataset": lambda e: str(e.bench.dataset),
    "program": lambda e: str(e.program),
    "agent": lambda e: e.bench.agent_in_words,
    "status": lambda e: e.status,
    "score": lambda e: e.score,
    "low": lambda e: e.low,
    "high": lambda e: e.high,
    "cases": lambda e: e.measured,
    "evidence recall": lambda e: e.evidence_recall,
    "lost": lambda e: len(e.lost),
    "why lost": losses.why,
    "score with zeros": lambda e: e.assured if e.scored else None,
}


@dataclass(frozen=True)
class Standing:
    """What a board's opening sentences and its chart need."""

    scored: list[Evaluation]  # the best first
    close: list[Evaluation]  # those that are not behind the best by more than noise
    most_tokens: float  # of those whose cost is known

    @property
    def outscored(self) -> bool:
        """Say whether another shows a higher score than the first, and is behind only for the cases that it lost."""
        return any((each.score or 0) > (self.scored[0].score or 0) for each in self.scored)


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    rows = Comparison.objects.filter(team=access.current_team(request)).select_related("author", "account")
    unfinished = Q(evaluations__finished_at=None)
    rows = rows.annotate(
        total=Count("evaluations"),
        unfinished=Count("evaluations", filter=unfinished),
        paused=Count("evaluations", filter=unfinished & Q(evaluations__account__lane__paused=True)),
        unmeasured=Count("evaluations", filter=Q(evaluations__status=Evaluation.Status.NOT_MEASURED)),
        cut_short=Count(
            "evaluations",
            filter=Q(evaluations__status=Evaluation.Status.NOT_MEASURED, evaluations__done__lt=F("evaluations__cases")),
        ),
    ).order_by("-pk")
    return render(request, "evolution/comparisons.html", {"page": page_of(request, rows)})


@require_http_methods(["GET", "POST"])
def new(request: HttpRequest) -> HttpResponse:
    team, programs = team_and_programs(request, "program")
    if "winners" in request.GET:
        finished = Run.objects.filter(team=team, status=Run.Status.FINISHED, archived=False).order_by("pk")
        runs = finished.select_related("leader__program", "bench__dataset")
        programs += {run.bench.dataset.name: run.leader.program for run in runs if run.leader}.values()
    form = ComparisonForm(team, request.POST or None, programs, request.GET.get("dataset", ""))
    if request.headers.get("HX-Request"):
        try:
            plan = form.plan() if form.is_valid() else None
            context = {"estimate": plan.estimate(), "warnings": plan.warnings()} if plan else {}
            return render(request, "parts/estimate.html", context)
        except Refused as error:
            return render(request, "parts/estimate.html", {"problem": str(error)})
    if form.is_valid():
        with refusals_on(form):
            return redirect(comparisons.start(form.plan(), access.person(request)))
    return render(request, "evolution/new_comparison.html", {"form": form})


@require_http_methods(["GET", "POST"])
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    comparison = access.find(request, Comparison.objects.all(), access.role_for(request), pk=pk)
    form = ChangeCapsForm(request.POST or None, initial=vars(comparison.account))
    if "stop" in request.POST:
        comparisons.give_up(comparison, f"Stopped by {request.user}.")
        return redirect(comparison)
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            account = Account.objects.select_for_update(no_key=True).get(pk=comparison.account_id)
            comparisons.resume(comparison, form.merged_caps(vars(account)))
            return redirect(comparison)
    boards, lanes = comparisons.leaderboards(comparison), comparisons.lanes_of(comparison)
    under_way = any(place.evaluation.under_way for board in boards.values() for place in board)
    context = {
        "comparison": comparison,
        "form": form,
        "lanes": lanes,
        "under_way": under_way,
        "doing": under_way and jobs.doing(lanes),
        "paused": under_way and next((lane.reason for lane in lanes if lane.paused), ""),
        "boards": [(data, board, _standing(board), _evolve_link(data, board)) for data, board in boards.items()],
        "matrix": _matrix(boards) if len(boards) > 1 else None,
    }
    return render(request, "evolution/comparison.html", context)


@require_GET
def table(request: HttpRequest, pk: int) -> HttpResponse:
    boards = comparisons.leaderboards(access.find(request, Comparison.objects.all(), pk=pk))
    evaluations = [place.evaluation for board in boards.values() for place in board]
    rows = ([cell(each) for cell in CSV_COLUMNS.values()] for each in evaluations)
    return csv_download([list(CSV_COLUMNS), *rows], f"comparison-{pk}.csv")


def _standing(board: Board) -> Standing:
    """Sum up a board. Tokens stand for cost, since one model has one price and it may be unknown."""
    scored = [place for place in board if place.evaluation.scored]
    close = [place.evaluation for place in scored[1:] if not place.behind or place.behind.sign >= 0]
    tokens = [place.evaluation.tokens_a_case for place in scored if not place.evaluation.unmetered]
    return Standing([place.evaluation for place in scored], close, max(tokens, default=0))


def _evolve_link(dataset: Dataset, board: Board) -> str:
    """Link to a new run from the three best programs. An outside memory has no source, so it cannot be a seed."""
    top = [each for each in (place.evaluation for place in board) if each.scored and not each.program.kind][:3]
    if not top:
        return ""
    query = {"dataset": f"{dataset.name}@{dataset.version}", **top[0].new_run_query}
    return reverse("new-run", query=query | {"seed": [each.program_id for each in top]})


def _matrix(boards: dict[Dataset, Board]) -> list[tuple[Program, list[Any]]]:
    cells = [{place.evaluation.program: place for place in board} for board in boards.values()]
    return [(program, [column.get(program) for column in cells]) for program in cells[0]]


urlpatterns = [
    path("comparisons/", index, name="comparisons"),
    path("comparisons/new/", new, name="new-comparison"),
    path("comparisons/<int:pk>/", detail, name="comparison"),
    path("comparisons/<int:pk>/table.csv", table, name="comparison-table"),
]
