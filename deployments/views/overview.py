"""The list of deployments, and a deployment's first page: what is in production, and whether it is well."""

from dataclasses import dataclass
from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_GET

from deployments import canaries, health, traffic
from deployments.models import SILENCE, Deployment
from deployments.traffic import SPANS, Counts
from deployments.views import charts
from programs.models import Entry, Version
from teams import access


@dataclass(frozen=True)
class Figures:
    """Some counts, with the words that a page shows for them."""

    counts: Counts
    version: Version | None = None

    @property
    def time(self) -> str:
        mean = self.counts.mean_milliseconds
        return "\N{EN DASH}" if mean is None else charts.duration(mean)

    @property
    def speed(self) -> str:
        return charts.speed(self.counts)

    @property
    def cost(self) -> str:
        return charts.cost(self.counts)


@require_GET
def deployments(request: HttpRequest) -> HttpResponse:
    team, since = access.current_team(request), timezone.now() - timedelta(days=1)
    listed = Deployment.objects.filter(team=team).select_related("entry", "account", "live__entry", "live__program")
    rows = [
        (each, health.of(each), Figures(traffic.total(traffic.by_version(each, since).values())))
        for each in listed.order_by("entry__name")
    ]
    undeployed = Entry.objects.filter(team=team, deployment=None).order_by("name")
    return render(request, "deployments/list.html", {"rows": rows, "undeployed": undeployed})


@require_GET
def overview(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = access.find(request, Deployment.objects.select_related("entry", "account", "live__program"), pk=pk)
    span = SPANS.get(request.GET.get("span", ""), SPANS["hour"])
    starts, canary = span.starts(), deployment.canary
    steps = traffic.over_time(deployment, span, starts)
    versions = sorted(  # the live one first, and then the latest to have traffic
        deployment.entry.versions.filter(pk__in=steps).select_related("program"),
        key=lambda each: (each != deployment.live, -max(steps[each.pk]), -each.number),
    )
    rows = [Figures(traffic.total(steps[each.pk].values()), each) for each in versions]
    lines = {each: steps[each.pk] for each in versions[: charts.MOST_LINES]}
    context = {
        "deployment": deployment,
        "health": health.of(deployment),
        "reading": canary and canaries.reading(canary),
        "span": span,
        "spans": SPANS,
        "all": Figures(traffic.total(row.counts for row in rows)),
        "rows": rows,
        "lines": list(lines),
        "charts": charts.charts(lines, span, starts),
        "processes": deployment.processes.select_related("live__entry", "candidate__entry").order_by("pk"),
        "silent_before": timezone.now() - SILENCE,
    }
    return render(request, "deployments/overview.html", context)


urlpatterns = [
    path("deployments/", deployments, name="deployments"),
    path("deployments/<int:pk>/", overview, name="deployment"),
]
