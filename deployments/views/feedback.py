"""The page that links a deployment to a dataset, and shows what has been reported."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from benchmarks.data import datasets
from deployments import flow, reported
from deployments.models import Deployment
from teams import access
from teams.pages import refusals_on
from teams.stale_forms import MergingForm


class LinkForm(MergingForm, forms.Form):
    merged_fields = ("dataset", "hours")
    dataset = forms.ChoiceField(label="Linked dataset", required=False)
    hours = forms.TypedChoiceField(label="Take what is new", choices=list(flow.SCHEDULES.items()), coerce=int)

    def __init__(self, deployment: Deployment, *args: Any) -> None:
        linked = deployment.dataset.name if deployment.dataset else ""
        super().__init__(*args, initial={"dataset": linked, "hours": deployment.flow_hours})
        stored, field = datasets.latest(deployment.team), self.fields["dataset"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", "none"), *((each.name, each.name) for each in stored if not each.environment)]
        if (new := f"{deployment}-production") not in {each.name for each in stored}:
            field.choices = [*field.choices, (new, f"{new} (a new one)")]


@require_http_methods(["GET", "POST"])
def feedback(request: HttpRequest, pk: int) -> HttpResponse:
    rows = Deployment.objects.select_related("entry", "dataset", "flow_lane")
    deployment = access.find(request, rows, access.role_for(request), pk=pk)
    if "now" in request.POST:
        flow.ask(deployment)
        return redirect("deployment-feedback", pk)
    form = LinkForm(deployment, request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            given = form.merged(form.initial)
            flow.link(deployment, access.person(request), given["dataset"], given["hours"])
            messages.success(request, "Saved.")
            return redirect("deployment-feedback", pk)
    context = {
        "deployment": deployment,
        "form": form,
        "reported": reported.of(deployment),
        "schedule": flow.SCHEDULES.get(deployment.flow_hours),
    }
    return render(request, "deployments/feedback.html", context)


urlpatterns = [path("deployments/<int:pk>/feedback/", feedback, name="deployment-feedback")]
