"""A deployment's canary: what its feedback says, or else the form that starts one."""

import math
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from deployments import canaries, costs, health, traffic
from deployments.models import Deployment
from deployments.sequential import Difference
from deployments.views.label import CapsForm
from deployments.views.overview import Figures
from programs.models import Version
from teams import access
from teams.models import Role
from teams.pages import number, refusals_on, refusals_shown

EARLIER = 20


class CanaryForm(CapsForm):
    candidate = forms.TypedChoiceField(label="Candidate", coerce=int)
    share = forms.IntegerField(
        label="Its share of the scopes (%)",
        min_value=1,
        max_value=99,
        initial=20,
        help_text="Half gives the soonest answer. Less puts fewer customers at risk.",
    )

    def __init__(self, given: Any, versions: dict[int, Version]) -> None:
        super().__init__(given, label_suffix="")
        choices = [(key, f"{each}: {each.program.title}") for key, each in versions.items()]
        self.fields["candidate"].choices = choices  # type: ignore[attr-defined]


@require_http_methods(["GET", "POST"])
def canary(request: HttpRequest, pk: int) -> HttpResponse:
    """Show the canaries. Start one once the person has seen what its build costs."""
    deployment = access.find(request, Deployment.objects.all(), access.role_for(request), pk=pk)
    others = deployment.entry.versions.exclude(pk=deployment.live_id or 0).select_related("program").order_by("-number")
    versions = {each.number: each for each in others}
    form = CanaryForm(request.POST or None, versions)
    context: dict[str, Any] = {"deployment": deployment, "form": form, "versions": versions}
    if form.is_valid():
        candidate = versions[form.cleaned_data["candidate"]]
        with refusals_on(form):
            if number(request.POST.get("start")) == candidate.number:
                canaries.start(
                    deployment, candidate, form.cleaned_data["share"] / 100, access.person(request), form.caps
                )
                return redirect("canary", pk)
            context["cost"] = costs.of_change(deployment, candidate)
    if current := deployment.canary:
        counts = traffic.by_version(deployment, current.started) if current.started else {}
        sides = [Figures(counts.get(each.pk, traffic.Counts()), each) for each in (current.candidate, current.control)]
        reading = canaries.reading(current)
        context |= {"reading": reading, "rows": sides, "outlived": canaries.outlived(current)}
        context["health"] = health.of(deployment)
        context["plot"] = reading.difference and _plot(reading.difference)
    ended = deployment.canaries.exclude(ended=None).select_related("candidate__entry", "control__entry")
    context["earlier"] = [canaries.reading(each) for each in ended.order_by("-pk")[:EARLIER]]
    return render(request, "deployments/canary.html", context)


def _plot(found: Difference) -> dict[str, object]:
    """Place an interval, in percent of the width, on an axis that has zero in its middle."""
    reach = math.ceil(10 * max(-found.low, found.high))
    places = {name: round(50 + 500 * getattr(found, name) / reach, 1) for name in ("low", "mean", "high")}
    return {"reach": 10 * reach, "tone": ("quiet", "good", "bad")[found.sign], **places}


@require_POST
def end(request: HttpRequest, pk: int) -> HttpResponse:
    deployment = access.find(request, Deployment.objects.all(), Role.MEMBER, pk=pk)
    with refusals_shown(request):
        canaries.end(deployment, number(request.POST.get("canary")), access.person(request))
    return redirect("canary", pk)


urlpatterns = [
    path("deployments/<int:pk>/canary/", canary, name="canary"),
    path("deployments/<int:pk>/canary/end/", end, name="end-canary"),
]
