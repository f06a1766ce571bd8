from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_GET

from evolution.search import estimates
from evolution.views.runs import RUNS
from programs.models import Program
from providers.billing import spending
from teams import access


@require_GET
def spend(request: HttpRequest, pk: int) -> HttpResponse:
    run = access.find(request, RUNS, pk=pk)
    calls = spending.calls_of(run.account)
    parts = spending.subtotals(calls, "account", "program_id", "role", "stage")
    programs = spending.totals_of(parts, "program_id")
    known = Program.objects.filter(pk__in=[row["program_id"] for row in programs])
    names = dict(known.values_list("pk", "name")) | {None: "no program"}
    context = {
        "run": run,
        "by_stage": spending.totals_of(parts, "role", "stage"),
        "by_program": [row | {"label": names.get(row["program_id"], "a deleted program")} for row in programs],
        "lost": spending.unanswered(calls),
        "estimate": estimates.still_to_come(run),
    }
    return render(request, "evolution/spend.html", context)


urlpatterns = [path("runs/<int:pk>/spend/", spend, name="run-spend")]
